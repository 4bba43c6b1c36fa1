"""Follows each API from where it enters a file to where it is called, or to where the trail ends.

The order of statements and the conditions of branches are ignored: a variable holds all that is ever put in it.
"""

from collections import defaultdict
from typing import NamedTuple

from tree_sitter import Node

from . import apis, origins
from .bindings import TOP, Binding, Index, Site
from .constants import HERE, Constants, certain
from .specifiers import is_relative, module_api
from .syntax import FUNCTIONS, MEMBERS, WRAPPERS, callee, field, operator, parts, unescape, unwrap

_TESTS = frozenset({
    "expression_statement", "unary_expression", "if_statement", "while_statement", "do_statement", "for_statement",
    "switch_statement", "switch_case", "update_expression", "internal_module",
})  # fmt: skip
"""Places where a value is looked at and goes no further."""
_COMMON_NAMES = frozenset({"default", "constructor", "parent", "load"})
_MOST_NAMES_IN_ONE_PLACE = 8


class Export(NamedTuple):
    """Another file of the same skill or package, or one of its exports."""

    specifier: str
    name: str = "default"


Value = str | Export


class Use(NamedTuple):
    api: str
    node: Node
    arguments: list[Node] | None = None
    """None when the API is not seen to be called, or is called with arguments that cannot be told apart."""
    body: int | None = None
    """The function that calls it. None when it is only referred to."""


class Load(NamedTuple):
    specifier: str | None
    """None when it is computed."""
    node: Node
    body: int
    any_ending: bool = False
    """`require` runs a file as JavaScript whatever its name ends in."""


class Flow:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.uses: list[Use] = []
        self.loads: list[Load] = []
        self.foreign_calls: list[tuple[Export, int]] = []
        self._values: defaultdict[int | Binding, set[Value]] = defaultdict(set)
        self.constants = Constants(index, self._values)
        self._pending: list[tuple[Node, Value]] = []
        self._loaders: list[tuple[Node, list[Node] | None, bool]] = []
        self._handed_out: set[str] = set()
        self._positions: dict[int, dict[int, int]] = {}
        self._may_name_child_process = "child_process" in unescape(index.source.data.decode())
        self._start()
        # A specifier is read only once all else is known, since it may be built with `path.join`.
        while self._pending or self._loaders:
            while self._pending:
                self._step(*self._pending.pop())
            loaders, self._loaders = self._loaders, []
            self.constants.forget()
            for loader in loaders:
                self._load(*loader)
        self.constants.forget()

    def imported(self) -> dict[Binding, str]:
        """The variables that hold another file of the same skill or package, or an export of one, with its name."""
        held = ((place, value) for place, values in self._values.items() for value in sorted(values, key=str))
        return {place: value.name for place, value in held if isinstance(place, Binding) and isinstance(value, Export)}

    def _start(self) -> None:
        for statement, specifier, names in origins.static_imports(self.index):
            self.loads.append(Load(specifier, statement, TOP))
            if module := _module(specifier):
                for name, binding in names:
                    self._store(binding, module if name is None else _member(module, name), statement)
        for node, api in origins.ambient(self.index):
            self._reach(node, api)
        for call in self.index.calls.values():
            if call.function and call.function.type == "import":
                self._loaders.append((call.node, self.index.arguments(call.node), False))
            elif call.function and (module := self._module_by_another_name(call)):
                self._reach(call.node, module)

    def _module_by_another_name(self, call: Site) -> str | None:
        """Bundlers rename `require`, and a loader can arrive by a way that is not followed."""
        name = self.constants.called(call)
        is_renamed = "require" in name.lower() and name != "require"
        given = self.index.arguments(call.node) if is_renamed or self._may_name_child_process else []
        if len(given) != 1 or given[0].type != "string":
            return None
        specifier, function = self.index.source.name(given[0]), callee(call.node)
        if specifier in ("child_process", "node:child_process") and function and function.type not in MEMBERS:
            return "child_process"
        return module_api(specifier) if is_renamed else None

    def _name(self, function: Node | None) -> str:
        function = unwrap(function)
        named = function and (function.type == "identifier" or function.type in MEMBERS)
        return (self.constants.key(function) or "") if named else ""

    def _mark(self, place: int | Binding, value: Value) -> bool:
        held = self._values[place]
        if value in held:
            return False
        # These two kinds are as many as the file cares to name, so one variable could otherwise gather thousands.
        unbounded = isinstance(value, Export) or value.startswith("process.env.")
        if unbounded and len(held) >= _MOST_NAMES_IN_ONE_PLACE:
            return False
        held.add(value)
        return True

    def _reach(self, node: Node, value: Value | None) -> None:
        if value is not None and self._mark(node.id, value):
            self._pending.append((node, value))

    def _store(self, binding: Binding | None, value: Value | None, at: Node) -> None:
        if value is None:
            return
        if binding is None or binding.exported or self.index.globals.get(binding.name) is binding:
            self._lose(at, value)
        if binding and self._mark(binding, value):
            for node in binding.reads:
                self._reach(node, value)

    def _lose(self, node: Node, value: Value, body: int | None = None) -> None:
        """The trail ends, so the file needs all that `value` can do."""
        if isinstance(value, Export) or value.startswith("process.env."):
            return
        self.uses.append(Use(value, node, None, body if value in apis.EFFECTS else None))
        if value in apis.OPEN_ENDED and value not in self._handed_out:
            self._handed_out.add(value)
            self._find_by_name(value)

    def _find_by_name(self, api: str) -> None:
        """Once `api` is out of sight, any object with a member named like one of its own may be it."""

        def named(key: Node | None) -> str | None:
            name = self.constants.key(key)
            found = apis.member(api, name) if name and name not in _COMMON_NAMES else None
            return found if found != api else None

        for kind in sorted(MEMBERS):
            for member in self.index.nodes[kind]:
                self._reach(member, named(member))
        for pattern in self.index.nodes["object_pattern"]:
            for part in parts(pattern):
                if found := named(field(part, "key") or field(part, "left") or part):
                    self._bind(field(part, "value") or part, found, part)

    def _step(self, node: Node, value: Value) -> None:
        parent = self.index.parents.get(node.id)
        if parent is None or parent.type in _TESTS or node.id in self.constants.targets:
            return
        kind = parent.type
        if kind in WRAPPERS:
            self._reach(parent, value)
        elif kind in MEMBERS:
            if field(parent, "object") == node:
                self._access(parent, value)
        elif kind in ("call_expression", "new_expression"):
            self._call(parent, value, self.index.arguments(parent))
        elif kind == "arguments":
            self._pass(self.index.parents[parent.id], node, value)
        elif kind == "variable_declarator":
            self._bind(field(parent, "name"), value, node)
        elif kind.endswith(("assignment_expression", "assignment_pattern", "_parameter")):
            if field(parent, "left") != node:
                self._bind(field(parent, "left") or field(parent, "pattern"), value, node)
            self._reach(parent, value if kind.endswith("expression") else None)
        elif kind == "binary_expression":
            self._operand(parent, node, value)
        elif kind == "ternary_expression":
            self._reach(parent, value if field(parent, "condition") != node else None)
        elif kind == "sequence_expression":
            self._reach(parent, value if parent.end_byte == node.end_byte else None)
        else:
            self._lose(node, value)

    def _operand(self, expression: Node, node: Node, value: Value) -> None:
        sign, on_right = operator(expression), field(expression, "right") == node
        if sign in ("||", "??") or (sign == "&&" and on_right):
            self._reach(expression, value)
        elif sign == "in" and on_right and value == "process.env":
            self._select(value, certain(self.constants.text(field(expression, "left"))), expression)

    def _access(self, member: Node, value: Value) -> None:
        if member.id in self.constants.targets:
            return
        name, outer = self.constants.key(member), self.index.parents.get(member.id)
        call = outer if outer and outer.type == "call_expression" and callee(outer) == member else None
        given = self.index.arguments(call) if call else []
        if name in ("call", "apply", "bind") and value not in ("datagram#", "process.env"):
            if call and name == "bind" and len(given) <= 1:
                self._reach(call, value)
            elif call and name != "bind":
                self._call(call, value, given[1:] if name == "call" else None)
            elif call or value != "globalThis.Function":
                self._lose(member, value)
        elif call and name in ("then", "catch", "finally") and value != "process.env":
            if name != "then" or not given:
                self._reach(call, value)
            elif not self._bind_parameter(given[0], 0, value, member):
                self._lose(member, value)
        elif call and name == "hasOwnProperty" and value == "process.env":
            self._select(value, certain(self.constants.text(given[0])) if given else None, member)
        elif not (outer and outer.type == "unary_expression" and operator(outer) == "delete"):
            self._reach(member, self._select(value, name, member))

    def _select(self, value: Value, name: str | None, at: Node) -> Value | None:
        """One member of `value`. A name of None is a computed one."""
        if name is None:
            self._lose(at, value)
            if value in ("globalThis", "process", "module#"):
                self.uses.append(Use("globalThis.Function", at))
            return None
        found = _member(value, name)
        if value == "process.env":
            self.uses.append(Use(str(found), at))
        return found

    def _bind(self, pattern: Node | None, whole: Value, at: Node) -> None:
        pending: list[tuple[Node | None, Value | None]] = [(pattern, whole)]
        while pending:
            node, value = pending.pop()
            if node is None or value is None:
                continue
            if node.type.endswith(("assignment_pattern", "_parameter")):
                pending.append((field(node, "left") or field(node, "pattern"), value))
            elif node.type != "object_pattern":
                self._store(self.index.binding(node), value, at)
            else:
                for part in parts(node):
                    if part.type == "rest_pattern":
                        pending.extend((rest, value) for rest in parts(part))
                    else:
                        name = self.constants.key(field(part, "key") or field(part, "left") or part)
                        pending.append((field(part, "value") or part, self._select(value, name, part)))

    def _bind_parameter(self, function: Node | None, position: int, value: Value, at: Node) -> bool:
        function = self.index.definition(function)
        if not function or function.type not in FUNCTIONS or function.id in self.index.variadic:
            return False
        parameters = self.index.parameters(function)
        if position >= len(parameters):
            return False
        self._bind(parameters[position], value, at)
        return True

    def _pass(self, call: Node, argument: Node, value: Value) -> None:
        function, given = unwrap(callee(call)), self.index.arguments(call)
        if call.id not in self._positions:
            plain = [] if any(one.type == "spread_element" for one in given) else given
            self._positions[call.id] = {one.id: position for position, one in enumerate(plain)}
        position, name = self._positions[call.id].get(argument.id), self._name(function)
        if position == 0 and name in apis.PASS_THROUGH:
            self._reach(call, value)
        elif position == 0 and name == "get" and self._name(field(function, "object")) == "Reflect":
            self._reach(call, self._select(value, certain(self.constants.text(given[-1])), call))
        elif position == 0 and name == "getOwnPropertyDescriptor":
            self._store(None, self._select(value, certain(self.constants.text(given[-1])), call), call)
        elif position is None or not self._bind_parameter(function, position, value, argument):
            self._lose(argument, value, self.index.calls[call.id].body)

    def _call(self, call: Node, value: Value, given: list[Node] | None) -> None:
        body = self.index.calls[call.id].body
        if given and any(argument.type == "spread_element" for argument in given):
            given = None
        if isinstance(value, Export):
            self.foreign_calls.append((value, body))
        elif value == "require":
            self._loaders.append((call, given, True))
        elif value == "globalThis.Function" and given and self._only_asks_for_global(given):
            outer = self.index.parents[call.id]
            self._reach(outer, "globalThis" if outer.type == "call_expression" else None)
        elif not value.startswith("process.env."):
            self.uses.append(Use(value, call, given, body))
            self._reach(call, apis.RETURNS.get(value))

    def _only_asks_for_global(self, given: list[Node]) -> bool:
        return len(given) == 1 and self.constants.text(given[0]).strip(" ;") == "return this"

    def _load(self, call: Node, given: list[Node] | None, any_ending: bool) -> None:
        specifier = self.specifier(given[0]) if given else None
        self.loads.append(Load(specifier, call, self.index.calls[call.id].body, any_ending))
        self._reach(call, _module(specifier) if specifier else None)

    def specifier(self, node: Node) -> str | None:
        text = self.constants.text(node)
        return certain("." + text[1:] if text.startswith(HERE) else text) or None


def _module(specifier: str) -> Value | None:
    return Export(specifier) if is_relative(specifier) else module_api(specifier)


def _member(value: Value, name: str) -> Value | None:
    return Export(value.specifier, name) if isinstance(value, Export) else apis.member(value, name)
