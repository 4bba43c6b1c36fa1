// Resolves a script's `import` of an attested package as if the script stood in this environment.
import { existsSync } from "node:fs";
import { isBuiltin } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import hook from "./require.cjs";

export function resolve(specifier, context, next) {
  const name = /^(?:@[^/:]+\/)?[^./#@:][^/:]*(?=\/|$)/.exec(specifier)?.[0];
  if (name && !isBuiltin(specifier) && context.parentURL?.startsWith("file:")) {
    const folder = path.resolve(fileURLToPath(new URL(".", context.parentURL)));
    const modules = hook.attestedFor(folder).find((place) => existsSync(path.join(place, name)));
    if (modules) {
      const parentURL = pathToFileURL(path.join(path.dirname(modules), "script.mjs")).href;
      return next(specifier, { ...context, parentURL });
    }
  }
  return next(specifier, context);
}
