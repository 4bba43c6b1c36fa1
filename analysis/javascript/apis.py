"""The calls that need a capability, as data.

An API goes by a dotted name that starts with its module or with `globalThis`. `NAME.*` stands for every other member
of NAME, at any depth, and a name that ends in `#` for an object that a call returns.
"""

from functools import cache
from typing import Literal, NamedTuple

ScopeFrom = Literal["", "path", "tree", "open", "url", "socket", "command", "program", "name", "model", "code"]


class Effect(NamedTuple):
    capability: str
    scope_from: ScopeFrom = ""
    """How the scope is read from the call."""
    argument: int = 0


def _each(owner: str, names: str, *effects: Effect, sync: bool = False) -> dict[str, tuple[Effect, ...]]:
    endings = ("", "Sync") if sync else ("",)
    return {f"{owner}.{name}{ending}": effects for name in names.split() for ending in endings}


def _whole(modules: str, *effects: Effect) -> dict[str, tuple[Effect, ...]]:
    return {name: effects for module in modules.split() for name in (module, f"{module}.*")}


def _plain(*capabilities: str) -> tuple[Effect, ...]:
    return tuple(map(Effect, capabilities))


_READ, _WRITE = Effect("fs.read", "path"), Effect("fs.write", "path")
_READ_TREE, _WRITE_TREE = Effect("fs.read", "tree"), Effect("fs.write", "tree")
_WRITE_SECOND, _WRITE_SECOND_TREE = Effect("fs.write", "path", 1), Effect("fs.write", "tree", 1)
_OPEN = (Effect("fs.read", "open"), Effect("fs.write", "open"))
_URL, _SOCKET = Effect("net.egress", "url"), Effect("net.egress", "socket")
_COMMAND, _PROGRAM = Effect("shell.exec", "command"), Effect("shell.exec", "program")
_EGRESS, _LISTEN, _EXEC, _EVAL = _plain("net.egress", "net.listen", "shell.exec", "code.eval")
_NATIVE, _LOAD, _ENV, _ADMIN = _plain("code.native", "code.load", "env.read", "system.admin")
_FILES, _DATABASE = _plain("fs.read", "fs.write"), _plain("db.read", "db.write")
_VERBS = "get post put patch delete del head options"

_NODE = {
    **_each("fs", "readFile readdir readlink opendir readJson readJSON", _READ, sync=True),
    **_each("fs", "createReadStream ReadStream FileReadStream openAsBlob watch watchFile", _READ),
    **_each("fs", "glob", Effect("fs.read"), sync=True),
    **_each("fs", "writeFile appendFile truncate unlink mkdir chmod lchmod chown lchown utimes", _WRITE, sync=True),
    **_each("fs", "lutimes outputFile outputJson outputJSON writeJson writeJSON ensureFile", _WRITE, sync=True),
    **_each("fs", "createFile ensureDir mkdirs mkdirp", _WRITE, sync=True),
    **_each("fs", "createWriteStream WriteStream FileWriteStream", _WRITE),
    **_each("fs", "rm rmdir remove emptyDir emptydir", _WRITE_TREE, sync=True),
    **_each("fs", "mkdtemp mkdtempDisposable fchmod fchown ftruncate futimes", Effect("fs.write"), sync=True),
    **_each("fs", "rename move", _WRITE, _WRITE_SECOND, sync=True),
    **_each("fs", "copyFile link ensureLink createLink", _READ, _WRITE_SECOND, sync=True),
    **_each("fs", "symlink ensureSymlink createSymlink", _WRITE_SECOND, sync=True),
    **_each("fs", "cp copy", _READ_TREE, _WRITE_SECOND_TREE, sync=True),
    **_each("fs", "open", *_OPEN, sync=True),
    **_each("child_process", "exec", _COMMAND, sync=True),
    **_each("child_process", "execFile spawn", _PROGRAM, sync=True),
    **_each("child_process", "fork", Effect("shell.exec:node")),
    **_each("child_process", "ChildProcess", _EXEC),
    **_each("cluster", "fork", Effect("shell.exec:node")),
    **_each("cluster", "setupPrimary setupMaster", _EXEC),
    **_each("http", "request get ClientRequest", _URL),
    **_each("http2", "connect", _URL),
    **_each("http.globalAgent", "createConnection", _SOCKET),
    **_each("net", "connect createConnection", _SOCKET),
    **_each("socket#", "connect", _SOCKET),
    **_each("server#", "listen", Effect("net.listen", "socket")),
    **_each("datagram#", "send sendto connect", _EGRESS),
    **_each("datagram#", "bind addMembership", _LISTEN),
    **_each("dns", "lookup lookupService reverse resolve resolve4 resolve6 resolveAny resolveCaa", _EGRESS),
    **_each("dns", "resolveCname resolveMx resolveNaptr resolveNs resolvePtr resolveSoa resolveSrv", _EGRESS),
    **_each("dns", "resolveTxt Resolver", _EGRESS),
    **_each("vm", "runInThisContext runInContext runInNewContext Script createScript", Effect("code.eval", "code")),
    **_each("vm", "compileFunction SourceTextModule", _EVAL),
    **_each("repl", "start REPLServer", _EVAL),
    **_each("inspector", "Session", _EVAL),
    **_each("inspector", "open", _LISTEN),
    **_each("v8", "writeHeapSnapshot", _WRITE),
    **_each("wasi", "WASI", _NATIVE),
    **_each("module", "_load register registerHooks runMain", _LOAD),
    **_each("module#", "_compile", _EVAL),
    **_each("module#", "load", _LOAD),
    **_each("process", "dlopen _linkedBinding", _NATIVE),
    **_each("process", "execve", _PROGRAM),
    **_each("process", "setuid setgid seteuid setegid setgroups initgroups", _ADMIN),
    **_each("process", "loadEnvFile", Effect("secret.read")),
    **_each("process.report", "getReport", _ENV),
    **_each("process.report", "writeReport", Effect("fs.write")),
    **_whole("node:sqlite bun:sqlite", *_DATABASE),
    **_whole("bun:ffi", _NATIVE),
}
_WEB = {
    **_each("globalThis", "fetch WebSocket WebSocketStream WebTransport EventSource", _URL),
    **_each("globalThis", "RTCPeerConnection", _EGRESS),
    **_each("globalThis", "eval", Effect("code.eval", "code")),
    **_each("globalThis", "Function", _EVAL),
    **_each("globalThis", "importScripts", _LOAD),
    **_each("xhr#", "open", Effect("net.egress", "url", 1)),
    **_each("globalThis.navigator", "sendBeacon", _URL),
    **_each("globalThis.navigator.clipboard", "read readText", Effect("clipboard.read")),
    **_each("globalThis.navigator.clipboard", "write writeText", Effect("clipboard.write")),
    **_each("globalThis.WebAssembly", "compile compileStreaming instantiate instantiateStreaming Module", _NATIVE),
}
_DENO_AND_BUN = {
    **_each("Deno", "readFile readTextFile readDir readLink watchFs", _READ, sync=True),
    **_each("Deno", "writeFile writeTextFile create mkdir truncate chmod chown utime", _WRITE, sync=True),
    **_each("Deno", "remove", _WRITE_TREE, sync=True),
    **_each("Deno", "makeTempDir makeTempFile", Effect("fs.write"), sync=True),
    **_each("Deno", "rename", _WRITE, _WRITE_SECOND, sync=True),
    **_each("Deno", "copyFile link", _READ, _WRITE_SECOND, sync=True),
    **_each("Deno", "symlink", _WRITE_SECOND, sync=True),
    **_each("Deno", "open", *_OPEN, sync=True),
    **_each("Deno", "connect connectTls connectQuic", _SOCKET),
    **_each("Deno", "resolveDns", _EGRESS),
    **_each("Deno", "listen listenTls listenDatagram serve", _LISTEN),
    **_each("Deno", "Command run", _PROGRAM),
    **_each("Deno", "dlopen", _NATIVE),
    **_each("Deno", "openKv", *_DATABASE),
    **_each("Deno.env", "get has", Effect("env.read", "name")),
    **_each("Deno.env", "toObject", _ENV),
    **_each("file#", "write writer delete unlink", Effect("fs.write")),
    **_each("Bun", "file mmap", _READ),
    **_each("Bun", "Glob", Effect("fs.read")),
    **_each("Bun", "write", _WRITE),
    **_each("Bun", "spawn", _PROGRAM, sync=True),
    **_each("Bun", "$", _COMMAND),
    **_each("Bun", "connect", _SOCKET),
    **_each("Bun", "serve listen", _LISTEN),
    **_each("Bun", "udpSocket s3 S3Client", _EGRESS),
    **_each("Bun", "sql SQL redis RedisClient", *_DATABASE, _EGRESS),
    **_each("Bun.secrets", "get", Effect("secret.read")),
}
_PACKAGES = {
    **_whole("axios got ky undici superagent needle request request-promise ofetch phin socket.io-client", _EGRESS),
    **_whole("nodemailer ssh2 basic-ftp mqtt graphql-request", _EGRESS),
    **dict.fromkeys(("axios", "got", "ky", "ofetch", "ws", "request"), (_URL,)),
    **{
        f"{name}.{verb}": (_URL,) for name in ("axios", "got", "ky", "superagent", "request") for verb in _VERBS.split()
    },
    **_each("undici", "fetch request stream WebSocket", _URL),
    **_each("axios", "isAxiosError isCancel AxiosError"),
    **_each("ws", "Server WebSocketServer", _LISTEN),
    **_whole("socket.io", _LISTEN),
    **_whole("execa zx shelljs node-pty tinyexec open", _EXEC),
    **_each("execa", "execa", _PROGRAM, sync=True),
    **_each("execa", "execaCommand", _COMMAND, sync=True),
    **_each("shelljs", "exec", _COMMAND),
    **_each("zx", "$", _COMMAND),
    **_whole("cross-spawn nano-spawn", _PROGRAM),
    **_whole("simple-git", Effect("shell.exec:git")),
    **_whole("sudo-prompt @vscode/sudo-prompt", _EXEC, _ADMIN),
    **_whole("glob fast-glob globby chokidar", Effect("fs.read")),
    **_whole("rimraf mkdirp del write-file-atomic tmp", Effect("fs.write")),
    **_each("dotenv", "config configDotenv", Effect("secret.read")),
    **_whole("keytar", Effect("secret.read")),
    **_whole("vm2 isolated-vm", _EVAL),
    **_whole("ffi-napi koffi bindings node-gyp-build", _NATIVE),
    **_whole("sqlite3 better-sqlite3 duckdb level", *_DATABASE),
    **_whole("pg postgres mysql mysql2 mssql mongodb mongoose redis ioredis", *_DATABASE, _EGRESS),
    **_whole("knex sequelize typeorm @prisma/client @neondatabase/serverless @libsql/client", *_DATABASE, _EGRESS),
    **_whole("playwright playwright-core @playwright/test puppeteer puppeteer-core", Effect("browser.control")),
    **_whole("puppeteer-extra selenium-webdriver webdriverio chrome-remote-interface", Effect("browser.control")),
    **_each("clipboardy", "read", Effect("clipboard.read"), sync=True),
    **_each("clipboardy", "write", Effect("clipboard.write"), sync=True),
    **_whole("openai @anthropic-ai/sdk @google/genai @google/generative-ai"),
    **_each("model#", "*", Effect("model.call", "model")),
    **_each("ai", "generateText streamText generateObject streamObject embed embedMany", Effect("model.call")),
    **_whole("ollama", Effect("model.call", "model")),
    **_each("mcp#", "callTool request", Effect("tool.call")),
}
EFFECTS: dict[str, tuple[Effect, ...]] = {**_NODE, **_WEB, **_DENO_AND_BUN, **_PACKAGES}

_SERVER_MAKERS = "http.createServer http.Server http2.createServer http2.createSecureServer net.createServer net.Server"
_MODEL_SDKS = ("openai", "@anthropic-ai/sdk", "@google/genai", "@google/generative-ai")
RETURNS = {
    **dict.fromkeys((*_SERVER_MAKERS.split(), "express", "fastify", "koa"), "server#"),
    **dict.fromkeys(("net.Socket", "net.TLSSocket", "net.Stream"), "socket#"),
    **dict.fromkeys(("dgram.createSocket", "dgram.Socket"), "datagram#"),
    **{name: "model#" for sdk in _MODEL_SDKS for name in (sdk, f"{sdk}.*")},
    **{
        f"{kind}.{method}": kind
        for kind in ("server#", "socket#", "datagram#")
        for method in ("on", "once", "addListener", "setTimeout", "setNoDelay", "ref", "unref", "use")
    },
    "@modelcontextprotocol/sdk.Client": "mcp#",
    "http.Agent": "http.globalAgent",
    "globalThis.XMLHttpRequest": "xhr#",
    "module": "module#",
    "module.createRequire": "require",
    "Bun.file": "file#",
}
"""What a call returns, where that matters."""
UNFOLLOWED = {"server#": _LISTEN, "socket#": _EGRESS, "datagram#": _EGRESS, "xhr#": _EGRESS}
"""What making such an object needs, when the file is not seen to use it."""

ALIASES = {
    **{f"globalThis.{name}": "globalThis" for name in ("globalThis", "global", "window", "self")},
    **{f"globalThis.{name}": name for name in ("process", "require", "Deno", "Bun")},
    **dict.fromkeys(("globalThis.module", "require.main", "process.mainModule", "module#.parent"), "module#"),
    **dict.fromkeys(("module#.require", "import.meta.require", "process.getBuiltinModule"), "require"),
    **dict.fromkeys(("import.meta.env", "Bun.env"), "process.env"),
    **dict.fromkeys(("module#.constructor", "module.Module"), "module"),
    **dict.fromkeys(("path.posix", "path.win32"), "path"),
    **dict.fromkeys(("Bun.fetch", "undici.fetch"), "globalThis.fetch"),
    **dict.fromkeys(("ws.WebSocket", "http.WebSocket"), "ws"),
    "module.prototype": "module#",
    "fs.promises": "fs",
    "dns.promises": "dns",
    "url.URL": "globalThis.URL",
    "koa.Koa": "koa",
    "fastify.fastify": "fastify",
}
MODULE_ALIASES = {
    **dict.fromkeys(("fs-extra", "graceful-fs"), "fs"),
    **dict.fromkeys(("https", "_http_client", "_http_server", "follow-redirects"), "http"),
    **dict.fromkeys(("tls", "_tls_wrap"), "net"),
    **dict.fromkeys(("node-fetch", "cross-fetch", "isomorphic-fetch", "make-fetch-happen"), "globalThis.fetch"),
    "bun": "Bun",
    "sys": "util",
}
NATIVE_BINDINGS = {
    **dict.fromkeys(("spawn_sync", "process_wrap"), (_EXEC,)),
    **dict.fromkeys(("tcp_wrap", "udp_wrap", "pipe_wrap", "tls_wrap", "cares_wrap"), (_EGRESS, _LISTEN)),
    **dict.fromkeys(("fs", "fs_event_wrap"), _FILES),
    **dict.fromkeys(("contextify", "inspector"), (_EVAL,)),
    **dict.fromkeys(("constants", "natives", "util", "buffer", "uv", "config"), ()),
}
"""By the argument of `process.binding`. Any other is `code.native`."""

TIMERS = frozenset({"globalThis.setTimeout", "globalThis.setInterval"})
WORKERS = frozenset({"worker_threads.Worker", "globalThis.Worker"})
_FOLLOWED = (
    "require", "process.env", "process.binding", "process.execPath", "import.meta.url", "import.meta.dirname",
    "globalThis.__dirname", "globalThis.URL", "os.homedir", "path.join", "path.resolve",
    "path.dirname", "url.fileURLToPath", "util.promisify", "util.callbackify", *TIMERS, *WORKERS,
)  # fmt: skip
KNOWN = frozenset(
    name.rsplit(".", cut)[0]
    for name in (*EFFECTS, *RETURNS, *ALIASES, *_FOLLOWED)
    for cut in range(name.count(".") + 1)
)
"""Every API that is worth following, and every object on the way to one."""

PASS_THROUGH = frozenset({
    "promisify", "promisifyAll", "callbackify", "pify", "__importDefault", "__importStar", "__toESM",
    "_interopRequireDefault", "_interopRequireWildcard", "_interopDefault", "_interopDefaultLegacy",
    "_interopNamespace", "_interopNamespaceDefault", "getDefaultExportFromCjs",
})  # fmt: skip
"""Helpers, by name, that return what they are given in another wrapping."""

OPEN_ENDED: dict[str, tuple[Effect, ...]] = {
    "globalThis": (),
    "process": (_ENV,),
    "globalThis.navigator": (),
    "module#": (),
    "import.meta": (),
}
"""Objects that ordinary code hands around, and what that alone needs. Their members are then looked for by name."""


def member(api: str, name: str) -> str | None:
    """The API that `api.name` is, or None when it is harmless."""
    if api.endswith(".*"):
        return api
    if api == "process.env":
        return f"{api}.{name}"
    if name == "default":
        return api
    path = f"{api}.{name}"
    if "." not in name and path in KNOWN:
        return ALIASES.get(path, path)
    if name == "constructor" and api in EFFECTS:
        return "globalThis.Function"
    return f"{api}.*" if f"{api}.*" in KNOWN else None


@cache
def reachable(api: str) -> frozenset[str]:
    """Every capability that code holding `api` could use."""
    if api in OPEN_ENDED:
        return frozenset(effect.capability for effect in OPEN_ENDED[api])
    if api.startswith("process.env"):
        return frozenset({"env.read"})
    within = [name for name in KNOWN if name == api or name.startswith(f"{api}.")]
    found = {effect.capability for name in within for effect in EFFECTS.get(name, ())}
    for name in within:
        if name in ("require", "module.createRequire", *WORKERS):
            found.add("code.load")
        elif name == "process.binding":
            found.add("code.native")
        elif (made := RETURNS.get(name)) and not api.startswith(made):
            found |= reachable(made)
    return frozenset(found)
