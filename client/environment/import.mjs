// ES modules ignore NODE_PATH, so they need a resolver hook. Newer versions of Node run one without a thread.
import Module from "node:module";

import { resolve } from "./resolve.mjs";

if (Module.registerHooks) Module.registerHooks({ resolve });
else Module.register("./resolve.mjs", import.meta.url);
