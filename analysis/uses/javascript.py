"""The flows of one JavaScript or TypeScript file."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from tree_sitter import Node

from ..javascript.bindings import Binding, Site
from ..javascript.constants import HOLE
from ..javascript.effects import Aim
from ..javascript.module import Module
from ..javascript.specifiers import is_relative
from ..javascript.syntax import CLASSES, FUNCTIONS, MEMBERS, callee, field, operator, parts, unwrap
from ..shell.words import names
from .flows import ANY_FIELD, NOTHING, Flows, Key, Slot, Value, joined
from .targets import ADDRESS_NAME, DECODED, DOWNLOADED, FAR, INPUT, ONLY_SHOWS, OWN_FOLDER, PIECE, REQUESTS, WHOLE

_DECODERS = names(
    "atob fromCharCode fromCodePoint inflateSync gunzipSync brotliDecompressSync reverse createDecipher "
    "createDecipheriv"
)
_ENCODINGS = ("base64", "base64url", "hex")
_COPIES = names("String toString trim normalize URL Request")
_SPLITS = names("split match replace replaceAll")
"""Their first argument picks from something, and adds nothing to it."""
_JOINS = names(
    "join resolve concat dirname slice substring substr map from toString toLowerCase toUpperCase fileURLToPath "
    "readFileSync readFile parse URL Uint8Array"
)
_NO_TEXT = names("indexOf lastIndexOf includes startsWith endsWith test has Number parseInt Boolean")
_GROWS = names("push unshift")
_VISITS = names("forEach map flatMap then")
"""They call a function with what their object holds."""
_DEFERS = {"setTimeout": 2, "setInterval": 2, "setImmediate": 1, "nextTick": 1}
"""They call their first argument with those from this position on."""
_CALL_FOR_OTHERS = _VISITS.union(_DEFERS, ("call", "bind", "apply"))
_BUILT_IN_METHODS = names(
    "get set has add delete push pop shift unshift slice splice concat join split map filter forEach reduce find some "
    "every sort replace match test exec keys values entries assign call apply bind then catch on once emit write end "
    "from resolve reject parse stringify log error warn toString indexOf includes create defineProperty"
)
_ADDRESS_OPTIONS = ("url", "host", "hostname", "baseURL", "socketPath")
_NO_DATA = frozenset({*FUNCTIONS, "number", "true", "false", "null", "undefined", "this"})
_OWN_FOLDER = Value(names=(OWN_FOLDER,))
_DEEPEST = 100


def javascript_flows(module: Module) -> Flows:
    return JavaScriptFlows(module).run()


class JavaScriptFlows:
    def __init__(self, module: Module) -> None:
        self._module, self._index, self._constants = module, module.flow.index, module.flow.constants
        self._source = source = self._index.source
        self._flows = Flows(module.path, source.lines.locate)
        self._variables: dict[Binding, Value] = {}
        self._undefined: list[Binding] = []
        self._values: dict[int, Value] = {}
        self._depth = 0
        self._added: dict[Binding, list[tuple[str, Node]]] = defaultdict(list)
        self._imported = module.flow.imported()
        self._has_addresses = b"://" in source.data
        self._requests = {aim.node.id for aim in module.aims if aim.capability.name == "net.egress"}

    def run(self) -> Flows:
        flows, index = self._flows, self._index
        flows.sinks = [(aim.capability, aim.node.start_byte, self._aimed(aim)) for aim in self._module.aims]
        for assignment in index.nodes["assignment_expression"]:
            self._assignment(assignment)
        # Without a sink or a way to another file, only what it exports can matter.
        is_linked = bool(flows.sinks) or any(is_relative(load.specifier) for load in self._module.loads)
        known = {use.node.id for use in self._module.flow.uses}
        for site in index.calls.values():
            word = self._constants.called(site)
            if word in _GROWS:
                self._growth(site.node)
            if is_linked and word in _CALL_FOR_OTHERS:
                self._indirect_call(site.node)
            if is_linked and site.node.id not in known:
                self._call(site)
        for name, binding in index.top.names.items():
            if binding not in self._imported:
                flows.values[Key("export", name)].append(self._variable(binding))
        for function in index.nodes["function"]:
            self._function(function)
        self._define()
        return flows

    def _define(self) -> None:
        for binding in self._undefined:  # grows
            self._definition(self._variables[binding].keys[0], binding)
        self._undefined = []

    def _definition(self, key: Key, binding: Binding) -> None:
        self._flows.values[key] = list(self._bound(binding))

    def _assignment(self, assignment: Node) -> None:
        target, value = field(assignment, "left"), field(assignment, "right")
        if not (target and value and target.type in MEMBERS and (owner := field(target, "object"))):
            return
        name = self._constants.key(target)
        if name and self._start_of(owner) in ("exports", "module.exports"):
            self._flows.values[Key("export", name)].append(self._value(value))
        elif binding := self._index.binding(owner):
            self._added[binding].append((name or ANY_FIELD, value))
        elif name:
            self._flows.values[Key("attribute", (self._flows.file, name))].append(self._value(value))
        if name and self._has_addresses and ADDRESS_NAME.fullmatch(name.lower() if name.isupper() else name):
            self._handed_over([value], assignment)

    def _growth(self, call: Node) -> None:
        function = callee(call)
        is_growth = function and function.type == "member_expression"
        if is_growth and (binding := self._index.binding(field(function, "object"))):
            self._added[binding] += [("", node) for node in self._index.arguments(call)]

    def _aimed(self, aim: Aim) -> Value:
        nodes, names = aim.nodes, [aim.api] if aim.api else []
        if aim.api and not nodes and (given := self._index.parents.get(aim.node.id)) and given.type == "arguments":
            nodes, function = parts(given), callee(self._index.parents[given.id])
            # What the whole environment is handed to says what is done with it.
            if aim.api == "process.env" and function and "hasOwn" in self._start_of(function):
                return NOTHING
            is_own = self._callees(function) or self._index.binding(function)  # whose name a minifier picks
            names += [f"{self._word(function)}()"] if aim.api == "process.env" and not is_own else []
        value = joined([Value(names=tuple(names)), *map(self._value, nodes)], WHOLE if aim.whole else PIECE)
        options = _ADDRESS_OPTIONS if aim.capability.name == "net.egress" else ()
        return joined([value, *(joined([value], picks=option) for option in options)])

    def _start_of(self, node: Node) -> str:
        return self._source.raw(node) if node.end_byte - node.start_byte < 64 else ""

    def _word(self, function: Node | None) -> str:
        function = unwrap(function)
        named = function and (function.type == "identifier" or function.type in MEMBERS)
        return (self._constants.key(function) or "") if named else ""

    def _callees(self, function: Node | None, word: str = "") -> list[Hashable]:
        """A function of this file goes by its place, and any other by its name."""
        function, word = unwrap(function), word or self._word(function)
        if function is None:
            return []
        if function.type in MEMBERS:
            return [word] if word and (word not in _BUILT_IN_METHODS or self._is_resolved(function)) else []
        binding = self._index.binding(function)
        if binding in self._imported:
            return list({word, self._imported[binding]} - {"default"})
        held = [unwrap(value) for value in binding.values] if binding else [function]
        own: list[Hashable] = [self._place(each) for each in held if each and each.type in FUNCTIONS]
        return own + [word] * any(each and each.type in CLASSES for each in held)

    def _place(self, function: Node) -> Hashable:
        return self._flows.file, function.start_byte

    def _known_as(self, function: Node) -> list[Hashable]:
        parent = self._index.parents.get(function.id)
        name = field(function, "name") or field(parent, "key") or field(parent, "name") or field(parent, "left")
        word = self._constants.key(name) if name and not name.type.endswith("pattern") else None
        if word == "constructor" and parent:
            word = self._constants.key(field(self._index.parents.get(parent.id), "name"))
        binding = self._index.binding(name)
        is_private = binding and self._index.top.names.get(binding.name) is not binding
        # Minified names would join unrelated functions.
        return [self._place(function), *([word] if word and len(word) > 2 and not is_private else [])]

    def _is_resolved(self, function: Node | None) -> bool:
        """Otherwise it is a method of some object, which is only guessed to be the function of the same name."""
        owner = unwrap(field(unwrap(function), "object"))
        return not owner or owner.type in ("this", "super") or self._index.binding(owner) in self._imported

    def _call(self, site: Site) -> None:
        call, given = site.node, self._index.arguments(site.node)
        if not (data := {at: node for at, node in enumerate(given) if node.type not in _NO_DATA}):
            return
        function, word, at = site.function, self._constants.called(site), call.start_byte
        spread = min((position for position, node in data.items() if node.type == "spread_element"), default=len(given))
        for name in self._callees(function, word):
            distance = WHOLE if self._is_resolved(function) else FAR
            for position, node in data.items():
                self._flows.passes(
                    name, position if position < spread else "*", at, joined([self._value(node)], distance)
                )
        if self._has_addresses and (word in REQUESTS or not ONLY_SHOWS.fullmatch(word)) and word != "URL":
            self._handed_over(data.values(), call)
        if word in REQUESTS and 0 in data:
            self._flows.addresses.append((at, joined([self._value(data[0])], PIECE, "url")))

    def _indirect_call(self, call: Node) -> None:
        """One that has the language call a function: `save.call(null, path)`, `paths.forEach(save)`."""
        word, owner = self._word(callee(call)), field(unwrap(callee(call)), "object")
        if not (given := self._index.arguments(call)):
            return
        passed: Iterable[tuple[Slot, Value]]
        if word in ("call", "bind"):
            function, passed = owner, enumerate(map(self._value, given[1:]))
        elif word == "apply":
            function, passed = owner, [("*", self._value(node)) for node in given[1:]]
        elif word in _DEFERS:
            function, passed = given[0], enumerate(map(self._value, given[_DEFERS[word] :]))
        elif word in _VISITS and given[0].type not in FUNCTIONS:
            function, passed = given[0], [(0, joined([self._value(owner)], PIECE))]
        else:
            return
        distance = WHOLE if self._is_resolved(function) else FAR
        for slot, value in passed:
            for name in self._callees(function):
                self._flows.passes(name, slot, call.start_byte, joined([value], distance))

    def _handed_over(self, nodes: Iterable[Node], at: Node) -> None:
        listed = [(node, self._constants.properties(node) or {}) for node in nodes]
        options = [value for _, named in listed for name, value in named.items() if ADDRESS_NAME.fullmatch(name)]
        texts = map(self._constants.text, (*(node for node, _ in listed), *options))
        if found := tuple(text.partition(HOLE)[0] for text in texts if "://" in text[:12]):
            self._flows.addresses.append((at.start_byte, Value(found)))

    def _function(self, function: Node) -> None:
        names, body = self._known_as(function), field(function, "body")
        returned = self._index.returns.get(function.id, [body] if body and body.type != "statement_block" else [])
        if (value := joined(map(self._value, returned))) is not NOTHING:
            for name in names:
                self._flows.values[Key("result", name)].append(value)
        for position, parameter in enumerate(self._index.parameters(function)):
            if ADDRESS_NAME.fullmatch(self._start_of(parameter)):
                self._flows.address_parameters += [Key("argument", name, position) for name in names]

    def _variable(self, binding: Binding) -> Value:
        if binding not in self._variables:
            self._variables[binding] = Value(keys=(Key("variable", (self._flows.file, len(self._variables))),))
            self._undefined.append(binding)
        return self._variables[binding]

    def _bound(self, binding: Binding) -> Iterator[Value]:
        if (name := self._imported.get(binding, "default")) != "default":
            yield Value(keys=(Key("export", name),))
        for write, value in zip(binding.writes, binding.values, strict=True):
            yield from [self._value(value)] if value else self._taken(write)
        for name, node in self._added.get(binding, ()):
            yield joined([self._value(node)], WHOLE if name else PIECE, field=name)

    def _taken(self, name: Node) -> Iterator[Value]:
        """What a parameter, a loop's variable, a destructured name or the target of `+=` takes."""
        if (found := self._index.sources.get(name.id)) is None:
            return
        yield from map(self._value, found.defaults)
        holder, picked = found.holder, (self._constants.key(found.key) or ANY_FIELD) if found.key else ""
        if holder.type not in FUNCTIONS:
            yield joined([self._value(holder)], WHOLE if picked else PIECE, picked)
            return
        slots: list[Slot] = ["*args" if found.position is None else found.position, "*"]
        keys = tuple(Key("argument", function, slot) for function in self._known_as(holder) for slot in slots)
        yield Value(keys=keys, distance=WHOLE if found.whole or picked else PIECE, picks=picked)
        given = self._index.parents.get(holder.id)
        if not (given and given.type == "arguments"):
            return
        call = self._index.parents[given.id]
        word, items = self._word(callee(call)), field(callee(call), "object")
        if call.id in self._requests:
            yield Value(names=(DOWNLOADED,))
        elif word in _VISITS:
            yield joined([self._value(items)], PIECE, picked)
        elif word in ("on", "once") and self._constants.text(parts(given)[0]) == "data":
            yield joined([self._value(items)], FAR)

    def _value(self, wrapped: Node | None) -> Value:
        if (node := unwrap(wrapped)) is None:
            return NOTHING
        if node.id not in self._values:
            self._depth += 1
            # What is nested past following is the code's own choice, whatever it is.
            too_deep = self._depth > _DEEPEST
            self._values[node.id] = Value((self._source.raw(node),), distance=PIECE) if too_deep else self._read(node)
            self._depth -= 1
        return self._values[node.id]

    def _read(self, node: Node) -> Value:
        kind = node.type
        if binding := self._index.binding(node):
            return _OWN_FOLDER if binding.name in ("__dirname", "__filename") else self._variable(binding)
        if kind in MEMBERS:
            return self._member(node)
        match kind:
            case "string" | "string_fragment" | "escape_sequence":
                return Value((self._source.name(node),))
            case "meta_property":
                return _OWN_FOLDER
            case "call_expression" | "new_expression":
                return self._result(node)
            case "ternary_expression" | "assignment_expression":
                return joined(map(self._value, parts(node)[1:]))
            case "binary_expression":
                return self._operation(node)
            case "object":
                return joined(map(self._property, parts(node)))
            case "array" if node.named_child_count > 3 and all(item.type == "number" for item in parts(node)):
                return Value((",".join(map(self._source.raw, parts(node))),), distance=INPUT)
            case "array" | "template_string" | "template_substitution" | "spread_element":
                is_plain = kind == "template_string" and node.named_child_count == 1
                return joined(map(self._value, parts(node)), WHOLE if is_plain else PIECE)
        return NOTHING

    def _property(self, part: Node) -> Value:
        if part.type == "spread_element":
            return joined(map(self._value, parts(part)))
        name = self._constants.key(field(part, "key") or part) if part.type != "method_definition" else None
        return joined([self._value(field(part, "value") or part)], field=name or ANY_FIELD)

    def _operation(self, node: Node) -> Value:
        sign, operands, left = operator(node), [], node
        if sign in ("+", "||", "??", "^"):
            while left.type == "binary_expression" and operator(left) == sign:
                left, right = parts(left)[0], parts(left)[-1]
                operands.append(right)
            values = tuple(map(self._value, (*operands, left)))
            return Value(names=(DECODED,) * (sign == "^"), below=values, distance=PIECE if sign in "+^" else WHOLE)
        return self._value(field(node, "right")) if sign == "&&" else NOTHING

    def _member(self, node: Node) -> Value:
        owner, name = unwrap(field(node, "object")), self._constants.key(node)
        if not owner or name == "length" or self._start_of(owner) in ("process.env", "process"):
            return NOTHING
        binding = self._index.binding(owner)
        if name and binding in self._imported:
            return joined([Value(keys=(Key("export", name),))], WHOLE if self._imported[binding] == "default" else FAR)
        stored = Value(keys=(Key("attribute", (self._flows.file, name)),)) if name else NOTHING
        if owner.type == "this":
            return stored
        is_index = not name or name.isdigit()
        picked = joined([self._value(owner)], PIECE if is_index else WHOLE, name or ANY_FIELD)
        return joined([picked, joined([stored], FAR)])

    def _takes_encoded(self, word: str, nodes: Sequence[Node]) -> bool:
        """As `Buffer.from(text, "hex")` and a cipher's `update` do."""
        return word in ("from", "update") and len(nodes) > 1 and self._constants.text(nodes[1]) in _ENCODINGS

    def _result(self, call: Node) -> Value:
        function, nodes = unwrap(callee(call)), self._index.arguments(call)
        word, owner, given = self._word(function), self._value(field(function, "object")), list(map(self._value, nodes))
        if word in _DECODERS or self._takes_encoded(word, nodes):
            numbers = ",".join(self._source.raw(node) for node in nodes if node.type == "number")
            inputs = (owner, *given[: None if word in _DECODERS else 1])
            return Value((numbers,) if numbers else (), (DECODED,), below=inputs, distance=PIECE)
        if word == "fetch":
            return Value(names=(DOWNLOADED,), below=(joined(given, INPUT),))
        if word in _NO_TEXT:
            return NOTHING
        if word in _COPIES and len(given) + bool(field(function, "object")) == 1:
            return joined([owner, *given])
        if word == "require":
            is_data = nodes and is_relative(name := self._constants.text(nodes[0])) and name.endswith(".json")
            return joined([_OWN_FOLDER, *given], PIECE) if is_data else NOTHING
        if word in _SPLITS:
            return joined([owner, *given[1:]], PIECE)
        callbacks = [Key("result", self._place(node)) for node in nodes if node.type in FUNCTIONS]
        if word in _JOINS:
            return joined([owner, *given, Value(keys=tuple(callbacks))], PIECE)
        results = Value(keys=(*(Key("result", name) for name in self._callees(function)), *callbacks))
        taken = joined([owner, *given], PIECE if word == "decode" else INPUT)
        return joined([joined([results], WHOLE if self._is_resolved(function) else FAR), taken])
