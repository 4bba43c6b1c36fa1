"""The flows of one Python module."""

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, partial
from typing import Literal

from ..python.effects import Aim
from ..python.module import Scan
from ..python.outline import last_word
from ..python.parse import Source
from ..python.rules_stdlib import RUNNERS
from ..python.scopes import Binding, Parameter, Scope
from ..python.stdlib import is_stdlib
from ..python.values import Local, Ref, texts
from ..shell.words import names
from .flows import ANY_FIELD, NOTHING, Flows, Key, Slot, Value, joined
from .targets import ADDRESS_NAME, DECODED, DOWNLOADED, FAR, INPUT, ONLY_SHOWS, OWN_FOLDER, PIECE, REQUESTS, WHOLE

_DECODERS = names(
    "b64decode urlsafe_b64decode standard_b64decode b32decode b16decode b85decode a85decode decodebytes a2b_base64 "
    "a2b_hex unhexlify fromhex decompress chr translate"
)
_NUMBER_DECODERS = names("ip_address IPv4Address IPv6Address to_bytes pack str hex")
"""They decode only when given a number that is large enough to spell an address."""
_SMALLEST_ADDRESS = 1 << 24
_COPIES = names(
    "str Path PurePath fspath fsencode fsdecode expanduser abspath realpath normpath Request which resolve absolute "
    "encode strip lstrip rstrip"
)
"""Their result stands for the same target as their first argument, or as the object that they are called on."""
_SPLITS = names("split rsplit partition rpartition removeprefix removesuffix group")
_PATH_PARTS = names(
    "parent parents joinpath with_name with_suffix as_posix read_text read_bytes hostname netloc glob rglob iterdir"
)
_GIVEN = names(
    "parse_args parse_known_args input getpass len int float bool isinstance hasattr range startswith endswith find "
    "index count mkstemp mkdtemp NamedTemporaryFile TemporaryFile TemporaryDirectory get_config_var get_path"
)
"""What the user or the system answers, and what is no text."""
_DOWNLOADS = names("urlopen getresponse recv recvfrom")
_CLIENTS = tuple(f"{client}.{verb}" for client in ("requests", "httpx") for verb in ("get", "post", "request"))
_GROWS = names("append extend add insert update appendleft")
_BUFFERS = names("StringIO BytesIO")
_TAKE_A_PATTERN = frozenset(f"re.{word}" for word in names("compile sub subn match fullmatch search split findall"))
_BUILT_IN_METHODS = frozenset(name for kind in (str, bytes, list, dict, set) for name in dir(kind)) | names(
    "read write readline seek match search sub"
)
_OWN_FOLDER = Value(names=(OWN_FOLDER,))


def python_flows(found: Scan, file: str) -> Flows:
    return PythonFlows(found, file).run()


class PythonFlows:
    def __init__(self, found: Scan, file: str) -> None:
        self._scan, self._outline, self._evaluate = found, found.outline, found.evaluator.evaluate
        self._flows = Flows(file, partial(_locate, found.source._replace(tree=ast.Module([], []))))
        self._variables: dict[tuple[Scope, str], Value] = {}
        self._undefined: list[tuple[Scope, str]] = []
        self._values: dict[ast.expr, Value] = {}
        self._module = _module_word(file)
        self._has_addresses = any(":/" in line for line in found.source.lines)
        self._decodes = not _DECODERS.isdisjoint(self._outline.calls_to)

    def run(self) -> Flows:
        flows, outline = self._flows, self._outline
        self._sinks()
        for call, unit in outline.calls:
            self._call(call, unit)
        for name in outline.module.bindings:
            flows.values[Key("export", name)].append(self._variable(outline.module, name))
        for name, bindings in outline.attributes.items():
            flows.values[Key("attribute", (flows.file, name))] = values = list(self._bound(bindings))
            if name.isupper():  # a class's constant
                flows.values[Key("export", name)] += values
        self._stored_addresses()
        for scope in outline.scopes:
            if scope.kind == "function":
                self._function(scope)
        self._define()
        return flows

    def _sinks(self) -> None:
        flows = self._flows
        flows.sinks = [(aim.capability, aim.line, self._aimed(aim)) for aim in self._scan.aims]
        flows.relays = [(a.capability, joined(map(self._value, a.relayed))) for a in self._scan.aims if a.relayed]

    def _stored_addresses(self) -> None:
        for name, bindings in self._outline.attributes.items() if self._has_addresses else ():
            if ADDRESS_NAME.fullmatch(name.lower()):
                self._handed_over(binding.source for binding in bindings if isinstance(binding.source, ast.expr))
        for target, value in self._outline.stores if self._has_addresses else ():
            if isinstance(target, ast.Subscript) and ADDRESS_NAME.fullmatch(_field(target.slice).lower()):
                self._handed_over([value])

    def _define(self) -> None:
        for scope, name in self._undefined:  # grows
            self._definition(self._variables[scope, name].keys[0], scope, name)
        self._undefined = []

    def _definition(self, key: Key, scope: Scope, name: str) -> None:
        self._flows.values[key] = [*self._bound(scope.bindings[name], scope), *self._contents(scope, name)]

    def _aimed(self, aim: Aim) -> Value:
        nodes, names = aim.nodes, [aim.api] if aim.api else []
        if aim.api and len(nodes) == 1 and (call := self._receivers.get(nodes[0])):
            nodes = tuple(_arguments(call))
            names += [] if self._callees(call) else [f"{last_word(call.func)}()"]
        values = [Value(names=tuple(names)), *map(self._value, nodes)]
        is_far = aim.is_guess and not self._decodes
        return joined(values, FAR if is_far else WHOLE if aim.whole else PIECE, "" if aim.whole else ANY_FIELD)

    @cached_property
    def _receivers(self) -> dict[ast.expr, ast.Call]:
        return {given: call for call, _ in self._outline.calls for given in _arguments(call)}

    @cached_property
    def _added(self) -> dict[tuple[Scope, str], list[tuple[str, ast.expr]]]:
        """What is put into the list or dict that each variable holds, with its field."""
        added = defaultdict(list)
        stores = self._outline.stores
        found = [(to.value, _field(to.slice), value) for to, value in stores if isinstance(to, ast.Subscript)]
        growing = [call for word in _GROWS for call in self._outline.calls_to.get(word, ())]
        for call in (*growing, *filter(self._fills_a_buffer, self._outline.calls_to.get("write", ()))):
            found += [(call.func.value, "", node) for node in _arguments(call) if isinstance(call.func, ast.Attribute)]
        for holder, field, value in found:
            if isinstance(holder, ast.Name) and (scope := self._outline.scope_of.get(holder)):
                for owner in scope.owners(holder.id):
                    added[owner, holder.id].append((field, value))
        return added

    def _fills_a_buffer(self, call: ast.Call) -> bool:
        """What is written to a file is no part of its name, though one variable may hold each in turn."""
        made = (value.name for value in self._evaluate(call.func) if isinstance(value, Ref))
        return any(f"{buffer}()" in name for name in made for buffer in _BUFFERS)

    def _contents(self, scope: Scope, name: str) -> Iterator[Value]:
        for field, node in self._added.get((scope, name), ()):
            yield joined([self._value(node)], WHOLE if field else PIECE, field=field)

    def _function(self, scope: Scope) -> None:
        name = called_as(scope)
        self._flows.functions.update([] if "." in name else [name])
        self._flows.values[Key("result", name)] += self._bound(self._outline.returns.get(scope.name, ()))
        for variable, bindings in scope.bindings.items():
            if isinstance(parameter := bindings[0].source, Parameter) and ADDRESS_NAME.fullmatch(variable):
                self._flows.address_parameters += _passed_as(parameter, scope, self._module)

    def _call(self, call: ast.Call, unit: str) -> None:
        if not (given := _arguments(call)):
            return
        word, line, functions = last_word(call.func), call.lineno, self._functions(call, unit)
        distance = WHOLE if word == "__init__" or self._is_resolved(call) else FAR
        for slot, node in self._slots(call) if functions else ():
            value = joined([self._value(node)], distance, ANY_FIELD if slot == "*" else "")
            for callee in functions:
                self._flows.passes(callee, slot, line, value)
        for function in self._run_later(call):
            self._flows.passes(function, "*", line, joined(map(self._value, given), picks=ANY_FIELD))
        is_request = word in REQUESTS and (functions or not any(isinstance(v, Ref) for v in self._evaluate(call.func)))
        if self._has_addresses and (
            is_request or word == "add_argument" or (functions and not ONLY_SHOWS.fullmatch(word))
        ):
            self._handed_over(given[:1] if word == "get" else given, line)
        if self._decodes and is_request:
            self._flows.addresses.append((line, joined(map(self._value, given[: 1 + (word == "request")]), PIECE)))

    def _functions(self, call: ast.Call, unit: str) -> list[Hashable]:
        """What the function that it calls may go by."""
        callees = self._callees(call)
        if last_word(call.func) == "__init__":
            callees = [last_word(base) for base in self._outline.bases.get(unit.rpartition(".")[0], ())]
        return [*callees, *self._with_modules(call.func, callees)]

    def _run_later(self, call: ast.Call) -> set[Hashable]:
        """The functions that it is handed, if it passes its other arguments on to them."""
        is_runner = any(isinstance(v, Ref) and v.name in RUNNERS for v in self._evaluate(call.func))
        if not (is_runner or last_word(call.func) == "partial"):
            return set()
        named = [(node, self._names_of(node)) for node in _arguments(call)]
        return {each for node, names in named for each in (*names, *self._with_modules(node, names))}

    def _with_modules(self, function: ast.expr, names: list[str]) -> list[Hashable]:
        """Each function's name with the module that it is taken from, which tells it from others of that name."""
        if not (plain := [name for name in names if "." not in name]):
            return []
        imported = {
            v.name.rpartition(".")[0].rpartition(".")[2] for v in self._evaluate(function) if isinstance(v, Ref)
        }
        return [(module, name) for module in sorted(imported) or [self._module] for name in plain]

    def _is_resolved(self, call: ast.Call) -> bool:
        """Otherwise it is a method of an object of unknown type, which is only guessed to be one of the same name."""
        return not isinstance(call.func, ast.Attribute) or bool(self._names_of(call.func))

    def _handed_over(self, nodes: Iterable[ast.expr], line: int = 0) -> None:
        for node in nodes:
            found = [text.prefix for text in texts(self._evaluate(node)) if "://" in text.value[:12]]
            self._flows.addresses += [(line or node.lineno, Value(tuple(found)))] if found else []

    def _slots(self, call: ast.Call) -> Iterator[tuple[Slot, ast.expr]]:
        spread = False
        for position, node in enumerate(call.args):
            spread |= isinstance(node, ast.Starred)
            yield "*" if spread else position, node
        for named in call.keywords:
            if named.arg or not self._is_parameter(named.value):  # `**options` is mostly passed straight on
                yield named.arg or "*", named.value

    def _callees(self, call: ast.Call) -> list[str]:
        """A method's name begins with a dot. The standard library's functions have none here."""
        if names := self._names_of(call.func):
            return names
        unknown = not all(isinstance(value, Ref) for value in self._evaluate(call.func))
        if unknown and isinstance(call.func, ast.Attribute) and call.func.attr not in _BUILT_IN_METHODS:
            return [f".{call.func.attr}"]
        return [call.func.id] if unknown and isinstance(call.func, ast.Name) else []

    def _names_of(self, function: ast.expr) -> list[str]:
        names = []
        for value in self._evaluate(function):
            if isinstance(value, Local) or (isinstance(value, Ref) and not is_stdlib(value.name)):
                owner, _, word = value.name.rpartition(".")
                is_method = "(" in owner or owner in self._outline.bases or owner.rpartition(".")[2][:1].isupper()
                if is_method and word in _BUILT_IN_METHODS:
                    names.append(_method(owner.removesuffix("()"), word))
                else:
                    names.append(f".{word}" if is_method and not word[:1].isupper() else word)
        if names and isinstance(function, ast.Name):  # a lambda goes by the name that it is given
            names.append(function.id)
        return list(dict.fromkeys(names))

    def _is_parameter(self, node: ast.expr) -> bool:
        scope = self._outline.scope_of.get(node) if isinstance(node, ast.Name) else None
        owners = scope.owners(last_word(node)) if scope else []
        return any(owner.bindings[last_word(node)][0].kind in ("parameter", "rest", "self") for owner in owners)

    def _variable(self, scope: Scope, name: str) -> Value:
        if (scope, name) not in self._variables:
            self._variables[scope, name] = _held("variable", (self._flows.file, len(self._variables)))
            self._undefined.append((scope, name))
        return self._variables[scope, name]

    def _bound(self, bindings: Iterable[Binding], scope: Scope | None = None) -> Iterator[Value]:
        for kind, source, *_ in bindings:
            if isinstance(source, Parameter) and scope:
                keys = _passed_as(source, scope, self._module)
                yield Value(keys=keys, distance=WHOLE if kind == "parameter" else PIECE)
            elif kind == "import" and isinstance(source, str) and "." in source and not is_stdlib(source):
                yield _held("export", source.rpartition(".")[2])
            elif kind == "item" and isinstance(source, ast.List | ast.Tuple | ast.Set):
                yield from map(self._value, source.elts)
            elif isinstance(source, ast.expr) and kind != "instance":
                yield joined([self._value(source)], WHOLE if kind == "value" else PIECE)

    def _value(self, node: ast.expr) -> Value:
        if node not in self._values:
            self._values[node] = self._read(node)
        return self._values[node]

    def _read(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(str(text)):
                return Value((text,))
            case ast.Constant(bytes(data)):
                return Value((data.decode("latin-1"),))
            case ast.Name(name):
                return self._name(node, name)
            case ast.Attribute(owner, name):
                return self._attribute(owner, name)
            case ast.Call():
                return self._result(node)
            case ast.IfExp(_, first, second):
                return joined(map(self._value, (first, second)))
            case ast.BoolOp(_, options):
                return joined(map(self._value, options))
            case ast.Tuple([inner, ast.Constant(int())]) | ast.Await(inner) | ast.NamedExpr(_, inner):
                return self._value(inner)
            case ast.List(items) | ast.Tuple(items) if items[3:] and all(map(_is_number, items)):
                return Value((ast.unparse(node)[1:-1],), distance=INPUT)
            case ast.Subscript(whole, ast.Slice(step=ast.UnaryOp())):
                return Value(names=(DECODED,), below=(self._value(whole),), distance=PIECE)
            case ast.Subscript(whole, key):
                return joined([self._value(whole)], PIECE, "" if isinstance(key, ast.Slice) else _field(key))
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return joined(joined([self._value(value)], field=_field(key) if key else "") for key, value in pairs)
            case ast.DictComp(_, inner):
                return joined([self._value(inner)], field=ANY_FIELD)
            case ast.BinOp():
                return self._operation(node)
            case ast.FormattedValue(inner) | ast.Starred(inner) | ast.ListComp(inner) | ast.GeneratorExp(inner):
                return joined([self._value(inner)], PIECE)
            case ast.JoinedStr(items) | ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return joined(map(self._value, items), PIECE)
        return NOTHING

    def _operation(self, node: ast.expr) -> Value:
        operands, names = [], tuple[str, ...]()
        while isinstance(node, ast.BinOp):
            operands.append(node.right)
            names = (DECODED,) if isinstance(node.op, ast.BitXor) else names
            node = node.left
        return Value(names=names, below=tuple(map(self._value, (*operands, node))), distance=PIECE)

    def _name(self, node: ast.Name, name: str) -> Value:
        scope = self._outline.scope_of.get(node)
        if owners := scope.owners(name) if scope else []:
            return joined(self._variable(owner, name) for owner in owners)
        if name in ("__file__", "__path__"):
            return _OWN_FOLDER
        return _held("export", name) if self._outline.stars and name.isupper() else NOTHING

    def _attribute(self, owner: ast.expr, name: str) -> Value:
        if name in ("__file__", "__path__"):
            return _OWN_FOLDER
        owners = self._evaluate(owner)
        if modules := [value.name for value in owners if isinstance(value, Ref) and "(" not in value.name]:
            return NOTHING if all(map(is_stdlib, modules)) else _held("export", name)
        if name not in self._outline.attributes:
            return joined([self._value(owner)], PIECE if name in _PATH_PARTS else INPUT)
        is_own = any(isinstance(value, Local) for value in owners)
        return joined([_held("attribute", (self._flows.file, name))], WHOLE if is_own else INPUT)

    def _result(self, call: ast.Call) -> Value:
        word, given = last_word(call.func), list(map(self._value, _arguments(call)))
        is_built_in = isinstance(call.func, ast.Attribute) and word in _BUILT_IN_METHODS
        own = [name for name in self._names_of(call.func) if not (is_built_in and "." in name)]
        imported = [value.name for value in self._evaluate(call.func) if isinstance(value, Ref)]
        if any(name.startswith("builtins.") for name in imported):  # a star import only might replace it
            own = []
        is_function = any("(" not in name for name in imported)
        receiver = [self._value(call.func.value)] if isinstance(call.func, ast.Attribute) and not is_function else []
        if (
            not _DECODERS.isdisjoint((word, *(name.rpartition(".")[2] for name in imported)))
            or "codecs.decode" in imported
            or (word == "map" and call.args and last_word(call.args[0]) in _DECODERS)
        ):
            numbers = tuple(ast.unparse(node) for node in call.args if _is_number(node))
            return Value(numbers, (DECODED,), below=(*receiver, *given), distance=PIECE)
        if word in _NUMBER_DECODERS and (large := _large_numbers(call)):
            return Value(large, (DECODED,), distance=PIECE)
        if word in _DOWNLOADS or any(name.startswith(_CLIENTS) for name in imported):
            return Value(names=(DOWNLOADED,), below=(joined([*receiver, *given], INPUT),))
        if "typing.cast" in imported:
            return joined(given[1:])
        if call.args and not _TAKE_A_PATTERN.isdisjoint(imported):  # it picks from a text, and adds nothing to it
            return joined([joined(given[:1], FAR), *given[1:]], PIECE)
        if own:
            results = [_held("result", name) for name in own]
            # Of another package's function, only the name is known.
            results += [_held("export", word)] if is_function and not given else []
            return joined([*results, joined([*receiver, *given], INPUT)])
        if word in _GIVEN:
            return joined((self._value(named.value) for named in call.keywords if named.arg == "dir"), PIECE)
        if word in _COPIES and (receiver or len(call.args) == 1 or word == "Request"):
            return joined(receiver or given[:1])
        if word in ("get", "pop", "setdefault", "getenv", "values", "items", "getattr"):
            holder, first = (given[:1], 1) if word == "getattr" else (receiver, 0)
            picked = _field(call.args[first]) if call.args[first:] else ANY_FIELD
            return joined([joined(holder, INPUT if word == "getattr" else PIECE, picked), *given[first + 1 :]])
        if word in _SPLITS and receiver:
            return joined(receiver, PIECE)
        if word == "dict":
            fields = (joined([self._value(named.value)], field=named.arg or "") for named in call.keywords)
            return joined([*given[: len(call.args)], *fields])
        if word in ("files", "get_data"):
            return joined([_OWN_FOLDER, *given], PIECE)
        if is_function or word in _BUILT_IN_METHODS or word in _PATH_PARTS:
            return joined([*receiver, *given], PIECE)
        results = [_held("result", name) for name in self._callees(call)]
        return joined([joined(results, FAR), *receiver, *given], INPUT)


def _held(kind: Literal["variable", "attribute", "export", "result"], name: Hashable) -> Value:
    return Value(keys=(Key(kind, name),))


def _field(key: ast.expr) -> str:
    return key.value if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value else ANY_FIELD


def _locate(source: Source, line: int) -> tuple[int, str]:
    return line, source.quote(line)


def _is_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value.bit_length() < 64


def _large_numbers(call: ast.Call) -> tuple[str, ...]:
    nodes = [call.func.value, *call.args] if isinstance(call.func, ast.Attribute) else call.args
    numbers = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, int))
    return tuple(hex(number) for number in numbers if number >= _SMALLEST_ADDRESS)


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(named.value for named in call.keywords)]


def called_as(function: Scope) -> str:
    owner, _, word = function.name.rpartition(".")
    if not function.parent or function.parent.kind != "class":
        return word
    return owner.rpartition(".")[2] if word in ("__init__", "__new__") else _method(owner, word)


def _method(owner: str, word: str) -> str:
    """One that is named like a method of a string or a dict goes by its class too, or every `get` would be it."""
    return f"{owner.rpartition('.')[2]}.{word}" if word in _BUILT_IN_METHODS else f".{word}"


def _module_word(file: str) -> str:
    """The last word of its dotted name."""
    return file.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]


def _passed_as(parameter: Parameter, function: Scope, module: str) -> tuple[Key, ...]:
    name = parameter.function if function.name.startswith("<lambda") else called_as(function)
    slots: list[Slot] = [parameter.keyword, "*", *([] if parameter.position is None else [parameter.position])]
    names: list[Hashable] = [name] if "." in name else [name, (module, name)]
    return tuple(Key("argument", each, slot) for each in names for slot in slots)
