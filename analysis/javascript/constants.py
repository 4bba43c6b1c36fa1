"""What is known, before a file runs, of the strings and option objects in it."""

import posixpath
from collections.abc import Collection, Mapping

from tree_sitter import Node

from .apis import EFFECTS
from .bindings import Binding, Index, Site
from .syntax import MEMBERS, callee, field, operator, parts, unescape, unwrap

HOLE = "\ud800"
"""Stands for a part that is only known at run time. No decoded text holds a lone surrogate."""
HERE = "\ud801"
"""Stands for the folder of the file itself."""

_LONGEST = 65536
_DEEPEST = 48
_KNOWN_VALUES = {
    "process.env.HOME": "~",
    "process.env.USERPROFILE": "~",
    "process.execPath": "node",
    "globalThis.__dirname": HERE,
    "import.meta.dirname": HERE,
    "import.meta.url": f"{HERE}/file",
}
_URL_PARTS_BESIDE_HOST = frozenset({"search", "searchParams", "pathname", "hash", "toString", "toJSON"})


def certain(text: str) -> str | None:
    return None if HOLE in text or HERE in text else text


class Constants:
    def __init__(self, index: Index, values: Mapping[int | Binding, Collection[object]]) -> None:
        self._index = index
        self._values = values
        self._texts: dict[int, str] = {}
        self._objects: dict[int, dict[str, Node] | None] = {}
        self._settled: dict[Binding, bool] = {}
        self.targets = {node.id for node in index.nodes["target"]}
        self._changed = self.targets | {node.id for node in index.nodes["updated"]}

    def apis_at(self, node: Node | None) -> Collection[object]:
        return self._values.get(node.id, ()) if node else ()

    def forget(self) -> None:
        """Drops what was worked out before more of the file's API references were known."""
        self._texts.clear()
        self._objects.clear()
        self._settled.clear()

    def text(self, node: Node | None, depth: int = 0) -> str:
        """The string that `node` stands for, with a `HOLE` for each unknown part."""
        if node is None or depth > _DEEPEST:
            return HOLE
        if node.id not in self._texts:
            self._texts[node.id] = HOLE
            text = self._evaluate(node, depth + 1)
            self._texts[node.id] = text if len(text) <= _LONGEST else text[:256] + HOLE
        return self._texts[node.id]

    def key(self, node: Node | None, depth: int = 0) -> str | None:
        """The name in a member expression, or that the key of a property spells."""
        if node and node.type in MEMBERS:
            if computed := field(node, "index"):
                return certain(self.text(computed, depth))
            node = field(node, "property")
        if node and node.type == "computed_property_name":
            return certain(self.text(next(iter(parts(node)), None), depth))
        return self._index.source.name(node) if node else None

    def called(self, call: Site) -> str:
        """The name of the variable or the member that it calls."""
        is_computed = not call.word and call.function and call.function.type == "subscript_expression"
        return self.key(call.function) or "" if is_computed else call.word

    def properties(self, node: Node | None, depth: int = 0) -> dict[str, Node] | None:
        """An object's properties, if they are all written out and nothing can change them."""
        literal = self._literal(node, "object")
        if literal is None:
            return None
        if literal.id not in self._objects:
            self._objects[literal.id] = None
            found: dict[str, Node] = {}
            for part in parts(literal):
                name = self.key(field(part, "key") or field(part, "name") or part, depth)
                if name is None or name == "__proto__" or part.type == "spread_element":
                    return None
                found[name] = field(part, "value") or part
            self._objects[literal.id] = found
        return self._objects[literal.id]

    def items(self, node: Node | None, depth: int = 0) -> list[str] | None:
        literal = self._literal(node, "array")
        return [self.text(part, depth) for part in parts(literal)] if literal else None

    def _literal(self, node: Node | None, kind: str) -> Node | None:
        node = unwrap(node)
        if binding := self._index.binding(node):
            node = self._index.only_value(binding) if self._is_settled(binding) else None
        return node if node and node.type == kind else None

    def _is_settled(self, binding: Binding) -> bool:
        """Whether the object in a variable is only read from, or handed to an API that is known to leave it be."""
        if binding not in self._settled:
            self._settled[binding] = not binding.exported and all(map(self._only_reads, binding.reads))
        return self._settled[binding]

    def _only_reads(self, node: Node) -> bool:
        parents = self._index.parents
        parent = parents.get(node.id)
        if parent and parent.type == "arguments":
            return any(api in EFFECTS for api in self.apis_at(callee(parents[parent.id])))
        if not parent or parent.type not in MEMBERS:
            return bool(parent and parent.type == "template_substitution")
        name = field(parent, "property")
        if name and self._index.source.name(name) in _URL_PARTS_BESIDE_HOST:
            return True
        outer = parents.get(parent.id)
        if outer and outer.type == "call_expression":
            return bool(name and self._index.source.name(name) == "join")
        return parent.id not in self._changed

    def _evaluate(self, node: Node, depth: int) -> str:
        inner = unwrap(node)
        if inner is None or inner != node:
            return self.text(inner, depth)
        kind, source = node.type, self._index.source
        if kind == "string":
            return source.name(node)
        if kind == "template_string":
            return "".join(
                self.text(next(iter(parts(part)), None), depth)
                if part.type == "template_substitution"
                else unescape(source.raw(part))
                for part in parts(node)
            )
        if kind == "binary_expression" and operator(node) == "+":
            return self.text(field(node, "left"), depth) + self.text(field(node, "right"), depth)
        if kind in ("call_expression", "new_expression"):
            return self._result(node, depth)
        if (binding := self._index.binding(node)) and (value := self._index.only_value(binding)):
            mutable = value.type == "new_expression" and not self._is_settled(binding)
            return HOLE if mutable else self.text(value, depth)
        apis = self.apis_at(node)
        if len(apis) == 1 and (known := _KNOWN_VALUES.get(str(next(iter(apis))))):
            return known
        return self._property(node, depth) if kind in MEMBERS else HOLE

    def _property(self, member: Node, depth: int) -> str:
        owner, name = field(member, "object"), self.key(member, depth)
        if found := self.properties(owner, depth):
            value = self._index.definition(found.get(name or ""))
            return self.text(value, depth) if value and value.type != "new_expression" else HOLE
        return self.text(owner, depth) if name == "href" else HOLE

    def _result(self, call: Node, depth: int) -> str:
        function = unwrap(callee(call))
        apis = self.apis_at(function)
        if "os.homedir" in apis:
            return "~"
        owner = field(function, "object")
        method = self.key(function, depth) if owner else None
        if not apis and method not in ("join", "concat", "toString"):
            return HOLE
        given = [self.text(argument, depth) for argument in self._index.arguments(call)]
        if "path.join" in apis or "path.resolve" in apis:
            return _joined(given, restart="path.resolve" in apis)
        if "path.dirname" in apis and given:
            return posixpath.dirname(given[0]) if given[0].startswith(f"{HERE}/") and HOLE not in given[0] else HOLE
        if "url.fileURLToPath" in apis and given:
            return given[0] if given[0].startswith(HERE) else HOLE
        if "globalThis.URL" in apis and given:
            return _address(*given[:2])
        if method == "join":
            items = self.items(owner, depth)
            return HOLE if items is None or len(items) > 256 else (given[0] if given else ",").join(items)
        if method == "concat" or (method == "toString" and not given):
            return self.text(owner, depth) + "".join(given)
        return HOLE


def _joined(pieces: list[str], *, restart: bool) -> str:
    if restart:
        rooted = [at for at, piece in enumerate(pieces) if piece.startswith(("/", "~", HERE))]
        pieces = pieces[rooted[-1] :] if rooted else pieces
    return "/".join(filter(None, pieces)) or HOLE


def _address(link: str, base: str | None = None) -> str:
    """`new URL(link, base)`, as far as its host or its local file goes."""
    known = link.partition(HOLE)[0].lstrip()
    if base is None or "://" in known[:16]:
        return link
    if ":" in known or not known.isprintable() or "\\" in known or known.startswith("//"):
        return HOLE
    if HOLE in link and (len(known) < 2 or "/" not in known):
        return HOLE
    if base.startswith(HERE):
        return HOLE if known.startswith("/") else f"{posixpath.dirname(base)}/{link}"
    return f"{base}/{HOLE}" if base.startswith(("http:", "https:", "ws:", "wss:")) else HOLE
