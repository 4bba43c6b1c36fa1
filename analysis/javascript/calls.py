"""Which functions of a file run when it is loaded, and when one of its exports is called.

Only direct calls are followed. Following every reference would make nearly all code run on import.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

from tree_sitter import Node

from .bindings import TOP, Binding, Site
from .flow import Flow
from .syntax import CLASSES, FUNCTIONS, MEMBERS, callee, field, parts, unwrap

_CALL_BACK_UNASKED = frozenset({
    "setTimeout", "setInterval", "setImmediate", "queueMicrotask", "nextTick", "Promise", "then", "catch", "finally",
    "forEach", "map", "flatMap", "filter", "reduce", "some", "every", "find", "on", "once", "define", "apply",
})  # fmt: skip
"""Calls that run a function given to them with no help from the importer."""
_CALLS = ("call_expression", "new_expression")


class CallGraph:
    """Its nodes are bodies (by id), variables, and the names of methods and exports."""

    def __init__(self, flow: Flow) -> None:
        self._flow, self._index = flow, flow.index
        self._edges: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
        self._holds_own_object: dict[Binding, bool] = {}
        for call in self._index.calls.values():
            self._edges[call.body].extend(self._called_by(call))
        for use in flow.uses:
            if use.arguments and use.body is not None:
                self._edges[use.body].extend(self._callbacks(use.arguments) if "#" not in use.api else ())
        for binding in set(self._index.bindings.values()):
            for value in binding.values:
                self._edges[binding].extend(self._targets(value))
        self._name_members()

    def run_on_load(self) -> set[Hashable]:
        return _closure([TOP], self._edges)

    def exports_that_run(self, bodies: Iterable[int]) -> set[str]:
        """The names under which another file could call something that leads to one of `bodies`."""
        callers: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
        for caller, targets in self._edges.items():
            for target in targets:
                callers[target].append(caller)
        return {name for name in _closure(bodies, callers) if isinstance(name, str)}

    def _called_by(self, call: Site) -> Iterator[Hashable]:
        function, name = call.function, self._flow.constants.called(call)
        yield from self._targets(function)
        invoked = unwrap(field(function, "object")) if name in ("call", "apply") else function
        if name in _CALL_BACK_UNASKED or (invoked and invoked.type in FUNCTIONS):
            yield from self._callbacks(self._index.arguments(call.node))

    def _callbacks(self, arguments: list[Node]) -> Iterator[Hashable]:
        for argument in arguments:
            if argument.type not in _CALLS:
                yield from self._targets(argument)

    def _targets(self, expression: Node | None) -> Iterator[Hashable]:
        """What calling the value of `expression` runs."""
        pending = [expression]
        for node in pending:
            node = unwrap(node)
            if node is None or len(pending) > 64:
                continue
            if node.type in FUNCTIONS:
                yield node.id
            elif binding := self._index.binding(node):
                yield binding
            elif node.type in CLASSES:
                pending.extend(part for part in parts(field(node, "body")) if self._name(part) == "constructor")
            elif node.type in MEMBERS:
                name, owner = self._flow.constants.key(node), field(node, "object")
                if name in ("call", "apply", "bind"):
                    pending.append(owner)
                elif name and self._is_own(owner):
                    yield name
            elif node.type == "call_expression":
                pending.extend(self._wrapped(node))
            elif node.type in ("ternary_expression", "binary_expression", "assignment_expression"):
                pending.extend(parts(node)[-2:])

    def _wrapped(self, call: Node) -> Iterator[Node | None]:
        """`f.bind()`, `once(f)` and a bundler's `__commonJS({f})` return something that calls `f`."""
        function, given = callee(call), self._index.arguments(call)
        if function and function.type in MEMBERS and self._flow.constants.key(function) == "bind":
            yield function
        elif given and given[0].type == "object":
            yield from (part for part in parts(given[0])[:1] if part.type == "method_definition")
        elif given:
            yield given[0]

    def _is_own(self, owner: Node | None) -> bool:
        """Whether a method of `owner` is one that this file defines, rather than an array's or a string's."""
        owner = unwrap(owner)
        if binding := self._index.binding(owner):
            if binding not in self._holds_own_object:
                kinds = {value.type for value in map(unwrap, binding.values) if value}
                own = binding.name == "exports" or bool(kinds & {"object", "new_expression", *CLASSES, *FUNCTIONS})
                self._holds_own_object[binding] = own
            return self._holds_own_object[binding]
        return bool(owner and (owner.type in ("this", "super", "object", "new_expression") or self._is_exports(owner)))

    def _is_exports(self, node: Node) -> bool:
        return node.type in MEMBERS and self._flow.constants.key(node) == "exports"

    def _name(self, node: Node) -> str | None:
        return self._flow.constants.key(field(node, "name")) if node.type == "method_definition" else None

    def _name_members(self) -> None:
        index, key = self._index, self._flow.constants.key
        for binding in index.top.names.values():
            self._edges[binding.name].append(binding)
        for function in index.nodes["function"]:
            parent = index.parents[function.id]
            if name := self._name(function) or (key(field(parent, "key")) if parent.type == "pair" else None):
                self._edges[name].append(function.id)
        for assignment in index.nodes["assignment_expression"]:
            target = field(assignment, "left")
            if target and target.type in MEMBERS and (name := key(target)):
                self._edges["default" if name == "exports" else name].extend(self._targets(field(assignment, "right")))
        for statement in parts(index.source.root):
            if statement.type == "export_statement" and any(word.type == "default" for word in statement.children):
                self._edges["default"].extend(self._targets(parts(statement)[-1] if parts(statement) else None))


def _closure(starts: Iterable[Hashable], edges: Mapping[Hashable, list[Hashable]]) -> set[Hashable]:
    reached = set(starts)
    pending = list(reached)
    while pending:
        for target in edges.get(pending.pop(), ()):
            if target not in reached:
                reached.add(target)
                pending.append(target)
    return reached
