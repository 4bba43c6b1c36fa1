"""Other people's skill clients, kept to loopback, and the servers that some of them need in front of a registry."""

import json
import os
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.programs import unavailable
from support.registry import Result

TOOLS = Path(__file__).parents[2] / ".tools"
QUIET = {
    "CI": "1",
    "NO_COLOR": "1",
    "COLUMNS": "400",
    "DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "CLAWHUB_DISABLE_TELEMETRY": "1",
    "APM_E2E_TESTS": "1",  # APM's only switch for its update check
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "DISABLE_AUTOUPDATER": "1",
    "npm_config_update_notifier": "false",
    "npm_config_audit": "false",
}


class Peer:
    """One of the programs that .ci/peers.sh installs, with a home and a project of its own."""

    def __init__(self, name, folder, project=None, **environment):
        self.program = TOOLS / ("apm/bin" if name == "apm" else "peers/node_modules/.bin") / name
        if not self.program.exists():
            unavailable(f"{name} is not installed; run .ci/peers.sh")
        self.home, self.project = folder / "home", project or folder / "project"
        for path in (self.home, self.project):
            path.mkdir(parents=True, exist_ok=True)
        path = f"{TOOLS / 'node/bin'}{os.pathsep}{os.environ['PATH']}"
        self.environment = {"PATH": path, "HOME": self.home, **QUIET, **environment}

    def __call__(self, *arguments, ok=True):
        """`ok` is whether it must exit 0; None takes any code."""
        with socket.socket() as closed:  # the proxy for every other host: a port of ours that accepts nothing
            closed.bind(("127.0.0.1", 0))
            proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
            fence = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1", "npm_config_registry": proxy}
            environment = {name: str(value) for name, value in (fence | self.environment).items()}
            done = subprocess.run(
                [self.program, *map(str, arguments)],
                cwd=self.project,
                env=environment,
                input="",
                capture_output=True,
                text=True,
                timeout=180,
            )
        result = Result(done.returncode, done.stdout, done.stderr)
        assert ok in (None, result.code == 0), f"exit {result.code}\n{result.text}"
        return result

    def skills(self):
        """The folder of every SKILL.md in its project."""
        return sorted(path.parent.relative_to(self.project).as_posix() for path in self.project.rglob("SKILL.md"))


class _Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def _serving(handler, context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def tls_proxy(server, folder):
    """Yields an HTTPS address that leads to `server`, which may start later, and the certificate to trust."""

    class Forward(_Quiet):
        def do_GET(self):
            url, headers = f"http://127.0.0.1:{server.port}{self.path}", dict(self.headers)
            response = httpx.get(url, headers=headers, trust_env=False, verify=False, timeout=60)
            self.reply(response.status_code, response.headers["Content-Type"], response.content)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*(files := _certificate(folder)))
    with _serving(Forward, context) as address:
        yield address, files[0]


def _certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    built = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "ca.pem").write_bytes(built.public_bytes(pem))
    (folder / "key.pem").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return folder / "ca.pem", folder / "key.pem"


@contextmanager
def scripted_model(skill):
    """A Messages API whose model uses `skill` once, unless that is None. Yields its address and what it was sent."""
    sent = []

    class Model(_Quiet):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            sent.append(text := json.dumps(asked.get("messages")))
            calls = skill and asked.get("tools") and "tool_result" not in text
            events = _turn({"skill": skill} if calls else None)
            body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
            self.reply(200, "text/event-stream", body.encode())

    with _serving(Model) as address:
        yield address, sent


def _turn(call):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "test", "content": [], "usage": usage}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": "toolu_1", "name": "Skill", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call)}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
