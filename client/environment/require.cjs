// Makes `require` look in this environment first, from a script in any folder.
"use strict";
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");

const environment = path.dirname(__dirname);
const skills = new Map();

// The name in the nearest skillbound.toml at or above a folder, or "".
function skillAt(folder) {
  if (!skills.has(folder)) {
    const declaration = path.join(folder, "skillbound.toml");
    const parent = path.dirname(folder);
    if (fs.existsSync(declaration)) {
      const bytes = fs.readFileSync(declaration);
      const text = bytes.toString("latin1").replace(/[\0\x80-\xff]/g, ""); // a name is ASCII, in UTF-8 or UTF-16
      const name = /^[ \t]*["']?name["']?[ \t]*=[ \t]*["'](\w[\w.-]*\/\w[\w.-]*)["']/m.exec(text);
      skills.set(folder, name ? name[1].toLowerCase() : "");
    } else {
      skills.set(folder, parent === folder ? "" : skillAt(parent));
    }
  }
  return skills.get(folder);
}

// The node_modules folders to try before Node's own. An installed package, ours or not, has its own neighbours.
// Two skills can be attested with different versions of one package, so a skill's own edges come first.
function attestedFor(folder) {
  if (folder.split(path.sep).includes("node_modules")) return [];
  const skill = skillAt(folder);
  const shared = path.join(environment, "node_modules");
  return skill ? [path.join(environment, "skills", skill, "node_modules"), shared] : [shared];
}

const usual = Module._nodeModulePaths;
Module._nodeModulePaths = (from) => [...attestedFor(path.resolve(from)), ...usual(from)];

module.exports = { attestedFor };
