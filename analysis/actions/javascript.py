"""The actions of a JavaScript or TypeScript file, from the calls that its flow resolved."""

import posixpath
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any

from msgspec.structs import replace
from tree_sitter import Node

from ..javascript import apis
from ..javascript.bindings import Binding, Site
from ..javascript.constants import HERE, HOLE
from ..javascript.module import Module
from ..javascript.specifiers import is_relative
from ..javascript.syntax import FUNCTIONS, MEMBERS, callee, field, parts, unwrap
from ..shell.words import COMPUTED, names
from ..uses.flows import Key, Value
from ..uses.javascript import JavaScriptFlows
from .calls import MUTATORS, NOTABLE, TRANSFORMS, Call, CallTracer, Does, Effect
from .model import Origin, encoded, one
from .on_demand import OnDemand
from .tracer import Trace

_CALLS = ("call_expression", "new_expression")
_STANDARD = names(
    """JSON Object Array String Buffer URL URLSearchParams Blob Map Set Promise TextDecoder TextEncoder Uint8Array
    encodeURIComponent encodeURI decodeURIComponent unescape structuredClone path querystring zlib"""
)
_UNIMPORTED = {"https": "http", "cp": "child_process", "spawn": "child_process.spawn"}
_CONNECTS = ("http.request", "ws", "xhr#.open", "globalThis.WebSocket", "http2.connect")
_DELETES = names("rm rmSync unlink unlinkSync remove removeSync emptyDir emptyDirSync")
_NO_CONTENT = ("mkdir", "ensure", "rmdir", "chown", "utimes", "open")
_WORDS = NOTABLE | TRANSFORMS


class _MarkedFlows(OnDemand, JavaScriptFlows):
    """The same flows, with the steps marked. A step with nothing else in it is no part of any use."""

    def _call(self, site: Site) -> None:
        self._put_off("argument", self._callees(site.function, site.word), JavaScriptFlows._call, site)

    def _function(self, function: Node) -> None:
        self._put_off("result", self._known_as(function), JavaScriptFlows._function, function)

    def _definition(self, key: Key, binding: Binding) -> None:
        self._put_off(key.kind, [key.name], JavaScriptFlows._definition, key, binding)

    def _read(self, node: Node) -> Value:
        value = super()._read(node)
        held = [api for api in self._constants.apis_at(node) if isinstance(api, str) and api.startswith("process.env")]
        if node.type in _CALLS or (node.type == "subscript_expression" and not self._constants.key(node)):
            return replace(value, step=node)
        if held:
            return replace(value, step={Origin("variable", api[12:] or "*") for api in held})
        if node.type in FUNCTIONS:
            return Value(step=[Key("result", self._place(node))])
        return value

    def functions(self, call: Node) -> list[Hashable]:
        """Without those that are only guessed from a method's name."""
        return self._callees(callee(call)) if self._is_resolved(callee(call)) else []

    def _taken(self, name: Node) -> Iterator[Value]:
        """A callback is handed what its call gives."""
        yield from super()._taken(name)
        holder = found.holder if (found := self._index.sources.get(name.id)) else None
        given = self._index.parents.get(holder.id) if holder and holder.type in FUNCTIONS else None
        if given and given.type == "arguments":
            yield Value(step=(self._index.parents[given.id],))

    def _bound(self, binding: Binding) -> Iterator[Value]:
        """With what a form, a request or a socket is given after it is made."""
        yield from super()._bound(binding)
        for read in binding.reads:
            member = self._index.parents.get(read.id)
            call = self._index.parents.get(member.id) if member and member.type == "member_expression" else None
            if call and call.type == "call_expression" and (word := self._word(member)):
                if word in ("connect", "open"):
                    yield Value(step=call)
                elif word in MUTATORS:
                    yield Value(step=self._index.arguments(call))


class JavaScriptActions(CallTracer):
    def __init__(self, module: Module) -> None:
        super().__init__(module.path, {reached.need.capability for reached in module.needs})
        self._module, self._index, self._constants = module, module.flow.index, module.flow.constants
        self._source = self._index.source
        self._apis = {use.node.id: use.api for use in module.flow.uses if use.node.type in _CALLS}
        self._calls: dict[int, Call] = {}
        self.understood = [] if self._source.root.has_error else [range(1, self._source.data.count(b"\n") + 2)]

    @cached_property
    def _marked(self) -> _MarkedFlows:
        return _MarkedFlows(self._module)

    def imports(self) -> Iterable[str]:
        loaded = (load.specifier for load in self._module.loads if is_relative(load.specifier))
        return (word for specifier in loaded for word in posixpath.splitext(specifier)[0].split("/"))

    def acting(self) -> Iterable[Any]:
        unimported = {name for name in self._index.globals if _UNIMPORTED.get(name, name) in apis.KNOWN}
        words = _WORDS if self._apis or unimported or self.reads_secrets else frozenset({"exec", "log"})
        for call in self._index.calls.values():
            if call.node.id in self._apis or call.word in words:
                yield call.node
            elif unimported and call.word:
                root = self._index.binding(field(call.function, "object") or call.function)
                yield from [call.node] if root and root.name in unimported else ()

    def texts(self, node: Any) -> tuple[str, ...]:
        return (self._constants.text(node).replace(HOLE, COMPUTED).replace(HERE, "."),)

    def variable(self, node: Any) -> str:
        node = field(node, "object") if node and node.type == "subscript_expression" else node
        return binding.name if (binding := self._index.binding(node)) else ""

    def step(self, node: Any) -> Trace:
        if isinstance(node, set):
            return node
        if isinstance(node, list):
            return (yield node)
        if isinstance(node, tuple):
            call = self.call(node[0])
            return (yield from self.result(call)) if call.effects else (yield [call.receiver])
        if node.type in _CALLS:
            return (yield from self._result(node))
        return (yield from self.entry((yield [field(node, "object")]), field(node, "index")))

    def _result(self, node: Node) -> Trace:
        call = self.call(node)
        found = frozenset((yield from self.result(call, self._marked.functions(node))))
        if call.word in ("from", "toString") and call.arguments and self.texts(call.arguments[-1])[0] in _ENCODINGS:
            return found | one("decoded") if call.word == "from" else encoded(found)
        if call.word == "fromCharCode" and len(call.arguments) > 3:
            return found | one("decoded")
        is_reversal = call.word == "reverse" and call.receiver and self._source.raw(call.receiver)[-9:-3] == "split("
        return found | one("unscrambled") if is_reversal else found

    def call(self, node: Any) -> Call:
        if node.id not in self._calls:
            function, arguments = unwrap(callee(node)), self._index.arguments(node)
            receiver = field(function, "object")
            is_named = function and (function.type == "identifier" or function.type in MEMBERS)
            word = (self._constants.key(function) if is_named else "") or ""
            root = self._index.binding(receiver or function)
            api = self._apis.get(node.id) or self._unimported(root, word if receiver else "")
            named: dict[str, Node] = {}
            if api:
                named = {k: v for given in arguments for k, v in self._options(given).items()}
            effects = list(self._effects(api, word, arguments, named)) if api else []
            own = [] if receiver or not root else [v for v in map(unwrap, root.values) if v and v.type in FUNCTIONS]
            self._calls[node.id] = Call(
                self._source.line(node),
                word,
                receiver,
                [given for given in arguments if not (effects and (given.type in FUNCTIONS or self._options(given)))],
                named if effects else {},
                effects,
                bool(own),
                bool(root and root.name in _STANDARD),
            )
        return self._calls[node.id]

    def _options(self, given: Node) -> dict[str, Node]:
        """Unlike `Constants.properties`, it keeps what is written out beside a spread."""
        node = self._index.definition(given)
        if not node or node.type != "object":
            return {}
        keys = ((self._constants.key(field(part, "key") or part), part) for part in parts(node))
        return {key or f"#{part.id}": field(part, "value") or part for key, part in keys}

    def _unimported(self, root: Binding | None, word: str) -> str:
        """An example often leaves its imports out."""
        if not root or self._index.globals.get(root.name) is not root:
            return ""
        api = _UNIMPORTED.get(root.name, root.name) + (f".{word}" if word else "")
        return api if api in apis.EFFECTS else ""

    def _effects(self, api: str, word: str, arguments: list[Node], named: dict[str, Node]) -> Iterator[Effect]:
        if apis.RETURNS.get(api) == "socket#":
            yield Effect("socket")
        for rule in apis.EFFECTS.get(api, ()):
            subject = arguments[rule.argument] if rule.argument < len(arguments) else None
            if rule.scope_from in ("url", "socket") and rule.capability == "net.egress":
                does: Does = "socket" if rule.scope_from == "socket" else "connect" if api in _CONNECTS else "request"
                subject = arguments[1] if does == "socket" and arguments[1:] and not named else subject
                subject = named.get("hostname") or named.get("host") or named.get("url") or subject
                yield Effect(does, subject, self.texts(subject))
            elif api.startswith("dns."):
                yield Effect("look-up", subject, self.texts(subject))
            elif rule.scope_from in ("path", "tree"):
                yield from self._on_file(rule.capability, word, arguments, subject)
            elif rule.scope_from == "command":
                yield Effect("command", subject, self.texts(subject))
            elif rule.scope_from == "program":
                yield from self._started(arguments)
            elif rule.capability == "code.eval":
                yield Effect("code", arguments[-1] if api == "globalThis.Function" and arguments else subject)
            elif rule.capability == "env.read":
                yield Effect("variable", subject, self.texts(subject) if rule.scope_from else ("*",))
            elif rule.capability == "clipboard.read":
                yield Effect("clipboard")

    def _on_file(self, capability: str, word: str, arguments: list[Node], subject: Node | None) -> Iterator[Effect]:
        paths = self.texts(subject)
        if word.startswith(("readdir", "readDir")):
            yield Effect("list", subject, (f"{paths[0]}/*",))
        elif capability == "fs.read":
            yield Effect("read", subject, paths)
        elif word in _DELETES:
            yield Effect("delete", subject, paths)
        elif word.startswith("chmod") and arguments[1:]:
            mode = self._source.raw(arguments[1]).strip("'\"").removeprefix("0o")
            yield Effect("start", subject, (f"chmod {mode} {paths[0]}",))
        elif not word.startswith(_NO_CONTENT):
            yield Effect("open" if word.endswith("Stream") else "write", subject, paths)

    def _started(self, arguments: list[Node]) -> Iterator[Effect]:
        listed = self._index.definition(arguments[1]) if arguments[1:] else None
        nodes = [*arguments[:1], *(parts(listed) if listed and listed.type == "array" else ())]
        words = [self.texts(node)[0] for node in nodes]
        is_interpreter = words and posixpath.basename(words[0]).startswith(("sh", "bash", "zsh", "python", "node"))
        if is_interpreter and words[1:2] in (["-c"], ["-e"]) and words[2:]:
            yield Effect("command", nodes[2], (words[2],))
        elif words:
            program = nodes[1] if is_interpreter and nodes[1:] else nodes[0]
            yield Effect("program", program, self.texts(program))
            yield Effect("command", listed, (" ".join(word.replace(" ", "_") for word in words),))


_ENCODINGS = ("base64", "base64url", "hex")
