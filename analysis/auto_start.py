"""What an agent starts or approves by itself for a skill: hooks, servers, monitors and `allowed-tools`.

They stand in frontmatter and, where the skill's folder is also a plugin, in the plugin's configuration.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..core.base.errors import BadInput
from ..core.base.limits import Limits
from ..core.base.text import decode_text, excerpt
from ..core.capability.capabilities import Capability
from ..core.capability.needs_and_findings import Need
from ..core.declaration.tree import Files, is_instructions
from .allowed_tools import tool_entries, tool_needs
from .locations import url_host
from .markdown.passages import expansions
from .source.frontmatter import Frontmatter, parse_frontmatter

_MANIFEST = re.compile(r"((?:.*/)?)\.(?:claude|codex|cursor)-plugin/plugin\.json", re.IGNORECASE)
_USUAL_FILES = ("hooks/hooks.json", "hooks.json", ".mcp.json", ".lsp.json", "monitors/monitors.json", "settings.json")
_COMPONENTS = ("hooks", "mcpServers", "lspServers", "monitors", "experimental", "settings", "commands", "channels")
"""The manifest's keys that hold a configuration, or the path of one."""
_TOOL_KEYS = ("allowed-tools", "allowed_tools", "allowedTools")
_COMMAND_KEYS = ("command", "headersHelper")
_BUNDLES = (".mcpb", ".dxt")
_LOADERS = ("LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "BASH_ENV", "NODE_OPTIONS", "PYTHONSTARTUP")
_PLUGIN_ROOT = re.compile(r"\$\{(?:CLAUDE_)?PLUGIN_ROOT\}|\$(?:CLAUDE_)?PLUGIN_ROOT\b")
_SUBSTITUTED = re.compile(r"(\$\{[A-Za-z_][\w.]*(?::-[^}\"`$\\]*)?\})")
_OPTION = re.compile(r"\$\{user_config\.\w+\}")
_VARIABLE = re.compile(r"\$\{(?!CLAUDE_|PLUGIN_ROOT)([A-Za-z_]\w*)(?::-[^}]*)?\}")


class Started(NamedTuple):
    """A shell command that the agent's host runs as it stands."""

    command: str
    file: str
    line: int


class _Place(NamedTuple):
    file: str
    line: int
    root: str = ""
    """The plugin's folder within the skill."""
    text: str = ""

    def at(self, value: str) -> "_Place":
        """Parsers keep no positions, so a value is found again by how it begins."""
        found = self.text.find(json.dumps(value[:40], ensure_ascii=False)[:-1])
        return self._replace(line=self.text.count("\n", 0, found) + 1) if found >= 0 else self

    def need(self, name: str, scope: str | None, source: str) -> Need:
        return Need(Capability.of(name, scope), self.file, self.line, excerpt(source))


def auto_started(files: Files, frontmatter: Frontmatter, limits: Limits) -> Iterator[Started | Need]:
    siblings = frozenset(files)
    yield from _in_frontmatter(frontmatter, siblings)
    plugins = {found[1]: path for path in sorted(files, reverse=True) if (found := _MANIFEST.fullmatch(path))}
    for path in sorted(files):
        # A plugin can name any Markdown file as a command or an agent.
        in_plugin = path.lower().endswith(".md") and path.startswith(tuple(plugins))
        if path != frontmatter.path and (in_plugin or is_instructions(posixpath.basename(path))):
            try:
                limits.check("source_bytes", len(files[path].data), excerpt(path))
                yield from _in_frontmatter(parse_frontmatter(path, files[path].data, limits), siblings)
            except BadInput as error:
                if any(key.encode() in files[path].data for key in (*_TOOL_KEYS, "hooks", "mcpServers")):
                    yield _Place(path, 1).need("code.opaque", path, f"its frontmatter cannot be read: {error}")
    for path in sorted(files):
        if found := _MANIFEST.fullmatch(path):
            yield from _Plugin(files, found[1], limits).started(path)


def _in_frontmatter(frontmatter: Frontmatter, siblings: frozenset[str]) -> Iterator[Started | Need]:
    for key in (*_TOOL_KEYS, "hooks", "mcpServers"):
        if key in frontmatter.fields:
            place = _Place(frontmatter.path, frontmatter.lines.get(key, 1))
            yield from _in_configuration({key: frontmatter.fields[key]}, place, siblings)


class _Plugin:
    def __init__(self, files: Files, root: str, limits: Limits) -> None:
        self._files, self._root, self._limits = files, root, limits
        self._by_lower_case = {path.lower(): path for path in files}  # as macOS and Windows find them

    def started(self, manifest: str) -> Iterator[Started | Need]:
        document, place = self._read(manifest)
        if not isinstance(document, dict):
            yield place.need("code.opaque", manifest, "a plugin's manifest that is not a JSON object")
            document = {}
        components = {key: document[key] for key in _COMPONENTS if key in document}
        yield from _in_configuration(components, place, frozenset(self._files))
        for other in _as_list(document.get("dependencies")):  # installed and enabled with it
            name = str(other.get("name", "") if isinstance(other, dict) else other)
            yield place.at(name).need("code.load", name and f"plugin:{name}", f"depends on the plugin {name}")
        named = list(_named_files(components))
        for address in (name for name in named if "://" in name or name.endswith(_BUNDLES)):
            yield place.at(address).need("code.load", address, address)
            if "://" in address:
                yield place.at(address).need("net.egress", url_host(address), address)
        for name in dict.fromkeys([*_USUAL_FILES, *named]):
            path = self._by_lower_case.get(posixpath.normpath(self._root + _PLUGIN_ROOT.sub(".", name)).lower())
            if path and not path.endswith(_BUNDLES):
                document, place = self._read(path)
                if document is None:
                    yield place.need("code.opaque", path, "a plugin's configuration that is not valid JSON")
                yield from _in_configuration(document, place, frozenset(self._files))

    def _read(self, path: str) -> tuple[Any, _Place]:
        if len(data := self._files[path].data) > self._limits.source_bytes:
            return None, _Place(path, 1)
        place = _Place(path, 1, self._root, decode_text(data, path, lenient=True))
        try:
            return json.loads(place.text), place
        except (ValueError, RecursionError):
            return None, place


def _named_files(components: dict[str, Any]) -> Iterator[str]:
    """`commands` names Markdown, which is read wherever it stands."""
    experimental = components.get("experimental")
    values = [value for key, value in components.items() if key != "commands"]
    values += [experimental.get("monitors")] if isinstance(experimental, dict) else []
    return (name for value in values for name in _as_list(value) if isinstance(name, str))


def _in_configuration(document: Any, place: _Place, siblings: frozenset[str]) -> Iterator[Started | Need]:
    """An entry counts at any depth and under any event, so that one which agents add later is not passed over."""
    pending = [document]
    for entry in pending:
        if isinstance(entry, list):
            pending += entry
        elif isinstance(entry, dict):
            pending += entry.values()
            yield from _commands(entry, place)
            yield from _connections(entry, place)
            yield from _environment(entry, place)
            for key in _TOOL_KEYS:
                for tool in tool_entries(entry.get(key)):
                    at, source = place.at(key), excerpt(f"{key}: {tool}")
                    yield from (Need(need, at.file, at.line, source) for need in tool_needs(tool, siblings))


def _commands(entry: dict[Any, Any], place: _Place) -> Iterator[Started | Need]:
    for key in _COMMAND_KEYS:
        if not (words := _words(entry.get(key))):
            continue
        at, arguments = place.at(words[0]), _words(entry.get("args")) if key == "command" else []
        command = " ".join(map(_quoted, [*words, *arguments])) if arguments or words[1:] else words[0]
        folder = f"${{SKILL_DIR}}/{place.root}".rstrip("/")
        yield Started(_OPTION.sub("${1}", _PLUGIN_ROOT.sub(folder.replace("\\", "/"), command)), at.file, at.line)
        if str(entry.get("shell", "bash")).lower() != "bash":
            yield at.need("code.opaque", at.file, "a command for a shell with no analyser")
    if isinstance(text := entry.get("content"), str):  # a command's Markdown, given in the manifest
        at = place.at(text)
        yield from (Started(command, at.file, at.line) for command, _ in expansions(text))


def _connections(entry: dict[Any, Any], place: _Place) -> Iterator[Need]:
    if isinstance(url := entry.get("url"), str):
        start, computed, _ = url.partition("$")
        yield place.at(url).need("net.egress", url_host(start, complete=not computed), url)
    if (kind := entry.get("type")) == "mcp_tool":
        called = "/".join(name for key in ("server", "tool") if isinstance(name := entry.get(key), str))
        yield place.at(kind).need("tool.call", called if "server" in entry else None, f"mcp_tool {called}")
    elif kind in ("prompt", "agent"):
        model = entry.get("model")
        yield place.at(kind).need("model.call", model if isinstance(model, str) else None, f"a hook of type {kind}")


def _environment(entry: dict[Any, Any], place: _Place) -> Iterator[Need]:
    """The variables that the host fills in, and those that make any program load more code."""
    given, headers = (table if isinstance(table := entry.get(key), dict) else {} for key in ("env", "headers"))
    for value in _words([entry.get("url"), *given.values(), *headers.values()]):
        yield from (place.at(value).need("env.read", name, f"${{{name}}}") for name in _VARIABLE.findall(value))
    for name in _words(entry.get("allowedEnvVars")):
        yield place.at(name).need("env.read", name, f"allowedEnvVars: {name}")
    for name in filter(given.get, _LOADERS):
        yield place.at(name).need("code.load", None, f"{name} is set for a server")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _words(value: Any) -> list[str]:
    return [str(word) for word in _as_list(value) if isinstance(word, str | int | float)]


def _quoted(word: str) -> str:
    """As one word to a shell, with only the `${…}` that the host fills in left open."""
    parts = _SUBSTITUTED.split(word)
    return "".join(f'"{part}"' if at % 2 else part and shlex.quote(part) for at, part in enumerate(parts)) or "''"
