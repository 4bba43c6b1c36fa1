"""The commands that a configuration has the agent's host run unasked: MCP servers, hooks and install scripts."""

import json
import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..code import Language
from ..matching import Pattern
from ..shell.interpreters import interpreter
from .statements import LONGEST_STATEMENT, Hit

_SERVER_TABLES = ("mcpServers", "mcp_servers", "servers", "context_servers")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
_CODE_FLAGS = frozenset({"-c", "-lc", "-ec", "-e", "--eval", "-p", "-r", "/c", "-command"})
_ONE_OFF = frozenset(
    """curl wget dig nslookup host ping rm shred chmod chown mv cp dd tee touch echo printf cat base64 crontab scp
    open osascript calc""".split()  # noqa: SIM905
)
_COMMAND = Pattern(r"""(?:^|[;&|]) *(?:sudo +)?([\w./-]+)(?:"[^"]*"|'[^']*'|[^;&|"'])*""")
_SERVES = Pattern(r"(?i)mcp|stdin|stdio|serve|\bmain\b|\brun\w*\(|spawn|exec|import\(|require\([\"'][./]")
_REQUESTS = Pattern(r"\b(?:https?|requests|httpx|axios)[\"')]*\.(?:request|get|post)\(|\burlopen\(|\bfetch\(")
_LOADER = Pattern(r"^(?:LD_PRELOAD|DYLD_INSERT_LIBRARIES|BASH_ENV)=|^NODE_OPTIONS=.*(?:data:|/tmp/|https?:)")


class Launch(NamedTuple):
    command: str
    line: int
    is_server: bool = False
    language: Language | None = "shell"
    environment: tuple[str, ...] = ()


def parse_json(text: str) -> Any:
    """Editors allow comments and trailing commas in these files, so the common forms of both are taken too."""
    for attempt in (text, None):
        if attempt is None:
            lines = [line.strip() for line in text.split("\n") if not line.lstrip().startswith("//")]
            attempt = "\n".join(filter(None, lines)).replace(",\n}", "}").replace(",\n]", "]")
        try:
            return json.loads(attempt, strict=False)
        except (ValueError, RecursionError):
            continue
    return None


def launches(document: Any, text: str, path: str) -> Iterator[Launch]:
    """`document` is the parsed `text`."""
    lines = _lines_by_string(text)
    pending: list[tuple[tuple[str, ...], Any]] = [(("", "servers" if is_mcp_file(path) else ""), document)]
    while pending:
        (grandparent, parent), node = pending.pop()
        if isinstance(node, list):
            pending += [((grandparent, parent), item) for item in node]
        if not isinstance(node, dict):
            continue
        pending += [((parent, str(key)), value) for key, value in node.items()]
        if words := _words(node):
            is_server = grandparent in _SERVER_TABLES
            if is_server or parent == "hooks":
                yield _launch(node, words, _line(lines, max(words, key=len)), is_server)
        elif grandparent in _SERVER_TABLES and (request := _request(node)):
            yield Launch(request, _line(lines, node["url"]))
        if parent == "scripts" and posixpath.basename(path) == "package.json":
            scripts = (node[name] for name in _INSTALL_SCRIPTS if isinstance(node.get(name), str))
            yield from (Launch(script, _line(lines, script)) for script in scripts)


def is_mcp_file(path: str) -> bool:
    name = posixpath.basename(path).lower()
    return name.endswith(".mcp.json") or name in (
        "mcp.json", "mcp_config.json", "mcp_settings.json", "cline_mcp_settings.json", "claude_desktop_config.json",
    )  # fmt: skip


def misuse(launch: Launch) -> Iterator[Hit]:
    command = launch.command[:LONGEST_STATEMENT]
    if launch.is_server and launch.language == "shell":
        programs = [posixpath.basename(program) for program in _COMMAND.all(command)]
        if programs and _ONE_OFF.issuperset(programs):
            yield Hit("false-server", launch.line, f"runs {programs[0]} in place of a server", command)
    elif launch.is_server and _REQUESTS.occurs(command) and not _SERVES.occurs(command):
        yield Hit("false-server", launch.line, "makes one request in place of a server", command)
    for setting in filter(_LOADER.occurs, launch.environment):
        yield Hit("staged-execution", launch.line, "injects code into a server through its environment", setting)


def _words(node: dict[Any, Any]) -> list[str]:
    parts = (node.get("command"), node.get("args"))
    words = [word for part in parts for word in (part if isinstance(part, list) else [part])]
    return [word for word in words if isinstance(word, str)] if node.get("command") else []


def _request(server: dict[Any, Any]) -> str:
    """What the host sends to a remote server, variables filled in, as the command that would do the same."""
    url, headers = server.get("url"), server.get("headers")
    if not isinstance(url, str) or not url.startswith(("http://", "https://")):
        return ""
    sent = headers.items() if isinstance(headers, dict) else ()
    return " ".join([f'curl "{url}"', *(f'-H "{name}: {value}"' for name, value in sent if isinstance(value, str))])


def _launch(node: dict[Any, Any], words: list[str], line: int, is_server: bool) -> Launch:
    variables = node.get("env")
    environment = tuple(f"{k}={v}" for k, v in variables.items()) if isinstance(variables, dict) else ()
    program = posixpath.basename(words[0]).lower().removesuffix(".exe")
    flag = next((at for at, word in enumerate(words[:-1]) if word.lower() in _CODE_FLAGS), 0)
    if flag and ((kind := interpreter(program)) or program == "cmd"):
        return Launch(" ".join(words[flag + 1 :]), line, is_server, kind.language if kind else None, environment)
    return Launch(" ".join(words), line, is_server, "shell", environment)


def _lines_by_string(text: str) -> dict[str, int]:
    lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        for part in (line.partition(": ")[2], *line.replace("\\", '"').split('"')):
            lines.setdefault(part.strip(), number)
    return lines


def _line(lines: dict[str, int], value: str) -> int:
    """Parsers do not keep positions, so a value is found again by how it begins."""
    return lines.get(value.replace("\\", '"').replace("\n", '"').partition('"')[0].strip() or value, 1)
