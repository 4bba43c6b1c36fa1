"""What the argument of `import` or `require` names."""

import posixpath
from collections.abc import Container, Iterator

from .apis import KNOWN, MODULE_ALIASES

_BUILT_IN = frozenset({
    "_http_agent", "_http_client", "_http_common", "_http_incoming", "_http_outgoing", "_http_server",
    "_stream_duplex", "_stream_passthrough", "_stream_readable", "_stream_transform", "_stream_wrap",
    "_stream_writable", "_tls_common", "_tls_wrap", "assert", "assert/strict", "async_hooks", "buffer", "bun",
    "child_process", "cluster", "console", "constants", "crypto", "dgram", "diagnostics_channel", "dns",
    "dns/promises", "domain", "events", "fs", "fs/promises", "http", "http2", "https", "inspector",
    "inspector/promises", "module", "net", "os", "path", "path/posix", "path/win32", "perf_hooks", "process",
    "punycode", "querystring", "readline", "readline/promises", "repl", "stream", "stream/consumers",
    "stream/promises", "stream/web", "string_decoder", "sys", "timers", "timers/promises", "tls", "trace_events",
    "tty", "url", "util", "util/types", "v8", "vm", "wasi", "worker_threads", "zlib",
})  # fmt: skip
SOURCE_ENDINGS = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
_IMPLIED_ENDINGS = (".js", ".json", ".node", *SOURCE_ENDINGS[1:])


def is_built_in(specifier: str) -> bool:
    return specifier in _BUILT_IN or specifier.startswith(("node:", "bun:"))


def is_relative(specifier: str) -> bool:
    return specifier in (".", "..") or specifier.startswith(("./", "../"))


def is_package(specifier: str) -> bool:
    """Whether it names an npm package, rather than a path, a URL or an alias that some build tool sets up."""
    name, subpath = split_package(specifier)
    plain = name.removeprefix("@")[:1].isalnum() or name[:1] in ("_", "-")
    return (
        plain and ":" not in name and not is_built_in(specifier) and ".." not in subpath.replace("\\", "/").split("/")
    )


def split_package(specifier: str) -> tuple[str, str]:
    """The package's name and the path within it. Deno's `npm:NAME@RANGE` is understood."""
    pieces = specifier.removeprefix("npm:").split("/")
    count = 2 if pieces[0].startswith("@") else 1
    name = "/".join(pieces[:count])
    return name[:1] + name[1:].partition("@")[0], "/".join(pieces[count:])


def module_api(specifier: str) -> str | None:
    """The name that the tables of APIs know this module by."""
    name = specifier if specifier in KNOWN else split_package(specifier.removeprefix("node:"))[0]
    name = MODULE_ALIASES.get(name, name)
    return name if name in KNOWN else None


def local_path(importer: str, specifier: str) -> str | None:
    """Where a relative specifier points, or None when that is outside the skill or package."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), specifier.replace("\\", "/")))
    return None if path == ".." or path.startswith(("../", "/")) else path


def find_file(path: str, files: Container[str]) -> str | None:
    """The file that Node, or a TypeScript runner, loads for `path`."""
    return next((candidate for candidate in _candidates(path) if candidate in files), None)


def _candidates(path: str) -> Iterator[str]:
    yield path
    yield from (path + ending for ending in _IMPLIED_ENDINGS)
    yield from (f"{path}/index{ending}".removeprefix("./") for ending in _IMPLIED_ENDINGS)
    stem, ending = posixpath.splitext(path)
    if "js" in ending:
        yield from (stem + ending.replace("js", typed) for typed in ("ts", "tsx"))
