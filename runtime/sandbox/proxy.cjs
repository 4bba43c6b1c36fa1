// Node's HTTP clients ignore the proxy variables, so this turns their connections to the gate.
// It is a convenience and no barrier: a connection that it misses has nowhere to go.
"use strict";
const channels = require("node:diagnostics_channel");
const http = require("node:http");
const net = require("node:net");

const gate = new URL(process.env.http_proxy || "http://127.0.0.1:3128");
let isHttp = false;

// Both fetch and an agent open their socket in the same tick as these calls.
channels.subscribe("undici:client:beforeConnect", () => {
  isHttp = true;
  queueMicrotask(() => (isHttp = false));
});
const { createSocket } = http.Agent.prototype;
http.Agent.prototype.createSocket = function (...given) {
  isHttp = true;
  try {
    return createSocket.apply(this, given);
  } finally {
    isHttp = false;
  }
};

const { connect } = net.Socket.prototype;
net.Socket.prototype.connect = function (...given) {
  if (!isHttp) return connect.apply(this, given);
  isHttp = false;
  const [options, listener] = Array.isArray(given[0]) ? given[0] : given;
  // A handshake with an address names no server, and the gate must know whose certificate to make.
  const version = this.encrypted ? net.isIP(options.host) : 0;
  if (version) this.setServername(version === 6 ? `[${options.host}]` : options.host);
  const turned = { ...options, host: gate.hostname, port: Number(gate.port) };
  return listener ? connect.call(this, turned, listener) : connect.call(this, turned);
};
