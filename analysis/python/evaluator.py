"""What each expression in a module may stand for."""

import ast
import shlex
from collections.abc import Iterable, Sequence
from itertools import islice, product

from . import folding
from .catalogue import leads_to_rule, member
from .outline import lambda_name
from .resolver import Resolver, absolute, union
from .rules_clients import BASE_ADDRESSES
from .scopes import NEVER
from .values import (
    ANY_MODULE,
    ANYTHING,
    HOLE,
    NAMESPACE,
    SPEC,
    UNKNOWN,
    Items,
    Local,
    Ref,
    Text,
    Value,
    Values,
    argument,
    certain,
    texts,
)

_COMBINATIONS = 16
_LONGEST_LIST = 256
_LONGEST_NAME = 160
_DICT = ".__dict__"
_HOME_VARIABLES = ("HOME", "USERPROFILE")
_GETTERS = (".get", ".pop", ".__getitem__")
_RETURN_THEIR_ARGUMENT = ("builtins.list", "builtins.tuple", "contextlib.closing", "importlib.reload")


class Evaluator(Resolver):
    def evaluate(self, node: ast.expr | None) -> Values:
        if type(node) is ast.Name:
            return self.name_at(node)
        if type(node) is ast.Constant:
            return _constant(node.value)
        return self._settled.get(node) or self.remembered(node, lambda: self._compound(node)) if node else ANYTHING

    def _compound(self, node: ast.expr) -> Iterable[Value]:
        match node:
            case ast.Attribute(owner, attribute):
                return self.attribute(self.evaluate(owner), attribute)
            case ast.Call():
                return self._call(node)
            case ast.Subscript(container, key):
                return self._subscript(self.evaluate(container), key)
            case ast.BinOp():
                return self._operations(node)
            case ast.JoinedStr(parts):
                return fold(folding.concatenate, [self.evaluate(part) for part in parts])
            case ast.FormattedValue(inner, -1, None) | ast.Await(inner) | ast.NamedExpr(_, inner):
                return self.evaluate(inner)
            case ast.IfExp(_, first, second):
                return self.evaluate(first) + self.evaluate(second)
            case ast.BoolOp(_, options):
                return [value for option in options for value in self.evaluate(option)]
            case ast.List(nodes) | ast.Tuple(nodes):
                return [Items(tuple(nodes))]
            case ast.Set(nodes) | ast.Dict(_, nodes):
                return [UNKNOWN, Items(tuple(nodes), exact=False)]
            case ast.ListComp(inner) | ast.SetComp(inner) | ast.GeneratorExp(inner) | ast.DictComp(_, inner):
                return [UNKNOWN, Items((inner,), exact=False)]
            case ast.Lambda():
                return [Local(lambda_name(node))]
        return ANYTHING

    def attribute(self, owners: Values, name: str) -> Values:
        if name in ("__globals__", "__builtins__", "f_globals", "f_builtins"):
            return (Ref(ANY_MODULE + _DICT if name != "__builtins__" else "builtins"),)
        if owners == (Ref(SPEC),) and name in ("name", "parent"):
            return (Text((self.name if name == "name" else self.package) or HOLE),)
        found: list[Value] = []
        for owner in owners:
            if isinstance(owner, Ref) and len(owner.name) < _LONGEST_NAME:
                for other in member(owner.name, name):
                    constant = folding.CONSTANTS.get(other)
                    found.append(Text(constant) if constant else Ref(other, owner.subject))
            elif isinstance(owner, Text) and owner.path:
                found.append(Text(HOLE, path=True) if name == "parent" else Ref(f"pathlib.Path().{name}", owner))
            elif isinstance(owner, Local) and len(owner.name) < _LONGEST_NAME:
                found.append(Local(f"{owner.name}.{name}"))
                found += self._inherited_member(owner.name, name)
            else:
                found.append(UNKNOWN)
        stored = self.outline.attributes.get(name)
        if stored and not all(isinstance(owner, Ref) for owner in owners):
            found += [UNKNOWN, *self.remembered(("attribute", name), lambda: self.held(stored))]
        return union(found)

    def _inherited_member(self, kind: str, name: str) -> list[Ref]:
        bases = (value for base in self.outline.bases.get(kind, ()) for value in self.evaluate(base))
        members = (f"{base.name}().{name}" for base in bases if isinstance(base, Ref))
        return [Ref(other) for other in members if leads_to_rule(other)]

    def _named(self, owners: Values, key: ast.expr | None) -> list[Value]:
        """`getattr` with a name that may be computed."""
        found: list[Value] = []
        for name in texts(self.evaluate(key)):
            found += self.attribute(owners, name.value) if name.known else ANYTHING
        return found

    def _subscript(self, containers: Values, key: ast.expr | None) -> list[Value]:
        found: list[Value] = []
        index = key.value if isinstance(key, ast.Constant) and isinstance(key.value, int) else None
        for container in containers:
            if isinstance(container, Ref):
                found += self._entry(container, key)
            elif isinstance(key, ast.Slice):
                found += _sliced(container, key)
            else:
                found += self.items((container,), index)
        return found

    def _entry(self, mapping: Ref, key: ast.expr | None) -> Iterable[Value]:
        if mapping.name == "sys.modules":
            return self._modules(key)
        if mapping.name == "os.environ":
            return [Text("~")] if certain(self.evaluate(key)) in _HOME_VARIABLES else ANYTHING
        if mapping.name == NAMESPACE:
            name = certain(self.evaluate(key))
            return self.lookup(name, self.outline.module, NEVER) if name else [UNKNOWN, Ref(ANY_MODULE)]
        if mapping.name == "builtins" or mapping.name.endswith(_DICT):
            return self._named((Ref(mapping.name.removesuffix(_DICT)),), key)
        return ANYTHING

    def _modules(self, name: ast.expr | None, package: str = "") -> list[Value]:
        found: list[Value] = []
        for text in texts(self.evaluate(name)):
            found += self.imported(absolute(text.value, package).replace(":", ".")) if text.known else [Ref(ANY_MODULE)]
        return found

    def _operations(self, node: ast.BinOp) -> Values:
        steps: list[ast.BinOp] = []
        first: ast.expr = node
        while isinstance(first, ast.BinOp):
            steps.append(first)
            first = first.left
        values = self.evaluate(first)
        for step in reversed(steps):
            values = union(self._operation(values, step))
        return values

    def _operation(self, left: Values, node: ast.BinOp) -> Iterable[Value]:
        if isinstance(node.op, ast.Mod):
            arguments = node.right.elts if isinstance(node.right, ast.Tuple) else [node.right]
            return fold(folding.percent, [left, *map(self.evaluate, arguments)])
        if isinstance(node.op, ast.BitOr):
            return [UNKNOWN, *(value for value in left + self.evaluate(node.right) if value == Ref("os.environ"))]
        if not isinstance(node.op, ast.Add | ast.Div):
            return ANYTHING
        right = self.evaluate(node.right)
        if isinstance(node.op, ast.Div):
            return ANYTHING if texts(left + right) == ANYTHING else fold(folding.join_path, [left, right])
        lists = [value for value in left if isinstance(value, Items)]
        others = tuple(value for value in left if not isinstance(value, Items))
        joined = [_joined(first, second) for first in lists for second in right]
        return [*joined, *(fold(folding.concatenate, [others, right]) if others else ())]

    def _call(self, call: ast.Call) -> Iterable[Value]:
        if isinstance(call.func, ast.Attribute) and (folded := self._method(call, call.func)):
            return folded
        found: list[Value] = []
        for callee in self.evaluate(call.func):
            if isinstance(callee, Ref):
                found += self._result(callee, call)
            elif isinstance(callee, Local):
                found += self._local_result(callee.name)
            else:
                found.append(UNKNOWN)
        return found

    def _local_result(self, name: str) -> Values:
        if name in self.outline.bases:
            return (Local(name, instance=True),)
        # A decorator or a subclass may return something else.
        return (UNKNOWN, *self.remembered(("result", name), lambda: self.held(self.outline.returns.get(name, []))))

    def _method(self, call: ast.Call, method: ast.Attribute) -> Iterable[Value]:
        """A method of a string, path or container. Empty when it is none of those."""
        name, owners = method.attr, self.evaluate(method.value)
        if name in ("__getattribute__", "__getattr__") and len(call.args) == 1:
            return self._named(owners, call.args[0])
        if name in ("get", "pop", "values") and any(isinstance(owner, Items) for owner in owners):
            held = [Ref(f"{owner.name}.{name}()") for owner in owners if isinstance(owner, Ref)]
            return [UNKNOWN, *held, *(owners if name == "values" else self.items(owners))]
        if name in folding.PATH_METHODS and any(isinstance(owner, Text) for owner in owners):
            return fold(folding.PATH_METHODS[name], [owners, *map(self.evaluate, call.args)])
        if not all(isinstance(owner, Text) and not owner.path for owner in owners):
            return ()
        if name in folding.STRING_METHODS and (name == "format" or not call.keywords):
            return fold(folding.STRING_METHODS[name], [owners, *map(self.evaluate, call.args)])
        if name == "split" and not call.args and not call.keywords and (text := certain(owners)):
            return [_words(text.split())]
        if name == "join" and len(call.args) == 1:
            match self.evaluate(call.args[0]):
                case [Items(nodes, True)]:
                    return fold(folding.separated, [owners, *map(self.evaluate, nodes)])
        return ()

    def _result(self, callee: Ref, call: ast.Call) -> Iterable[Value]:
        name, first = callee.name, argument(call, 0, "name")
        if name in folding.FUNCTIONS:
            given = call.args or [named.value for named in call.keywords if named.arg in ("url", None)]
            return fold(folding.FUNCTIONS[name], [self.evaluate(node) for node in given])
        if name in _RETURN_THEIR_ARGUMENT:
            return [UNKNOWN if isinstance(value, Text) else value for value in self.evaluate(first)]
        if name in BASE_ADDRESSES and (base := argument(call, BASE_ADDRESSES[name], "base_url")):
            return [Ref(f"{name}()", text) for text in texts(self.evaluate(base))]
        if name.endswith(_GETTERS) and (mapping := Ref(name.rpartition(".")[0])) and _is_mapping(mapping.name):
            return [*self._entry(mapping, first), *(self.evaluate(call.args[1]) if call.args[1:] else ())]
        return self._reflection(callee, call, first) or [Ref(f"{name}()", callee.subject)]

    def _reflection(self, callee: Ref, call: ast.Call, first: ast.expr | None) -> Sequence[Value]:
        match callee.name:
            case "builtins.getattr" | "inspect.getattr_static":
                fallback = self.evaluate(call.args[2]) if call.args[2:] else ()
                return [*self._named(self.evaluate(first), argument(call, 1)), *fallback]
            case "builtins.vars" if first:
                return self.attribute(self.evaluate(first), "__dict__")
            case "builtins.globals" | "builtins.locals" | "builtins.vars":
                return [Ref(NAMESPACE)]
            case "importlib.import_module" | "pkgutil.resolve_name" | "pydoc.locate":
                return self._modules(first, certain(self.evaluate(argument(call, 1, "package"))) or "")
            case "builtins.__import__":
                modules = self._modules(first)
                return [*modules, *(Ref(each.name.partition(".")[0]) for each in modules if isinstance(each, Ref))]
            case "operator.attrgetter" | "operator.methodcaller":
                return [Ref(f"{callee.name}()", text) for text in texts(self.evaluate(first))]
            case "operator.attrgetter()" if callee.subject:
                return self.attribute(self.evaluate(first), callee.subject.value)
            case "functools.partial":
                return [UNKNOWN, *(value for value in self.evaluate(first) if isinstance(value, Local))]
            case "os.getenv":
                return [*self._entry(Ref("os.environ"), first), *(self.evaluate(call.args[1]) if call.args[1:] else ())]
            case "shlex.split" if text := certain(self.evaluate(first)):
                return _shell_words(text)
        return ()


def fold(operation: folding.Fold, operands: Sequence[Values]) -> list[Text]:
    """Applies `operation` to each combination of alternatives."""
    combinations = list(islice(product(*map(texts, operands)), _COMBINATIONS + 1))
    results = [operation(combination) for combination in combinations]
    return [*results, UNKNOWN] if len(results) > _COMBINATIONS else results


def _is_mapping(name: str) -> bool:
    return name in ("sys.modules", "os.environ", "builtins", NAMESPACE) or name.endswith(_DICT)


def _constant(value: object) -> Values:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return (Text(value),) if isinstance(value, str) else ANYTHING


def _joined(first: Items, second: Value) -> Items:
    if first.exact and isinstance(second, Items) and len(first.nodes) + len(second.nodes) <= _LONGEST_LIST:
        return Items(first.nodes + second.nodes, second.exact)
    return Items(first.nodes, exact=False)


def _sliced(value: Value, cut: ast.Slice) -> Values:
    match value, cut:
        case Text(known=str(text)), ast.Slice(None, None, ast.UnaryOp(ast.USub(), ast.Constant(1))):
            return (Text(text[::-1]),)
        case Items(), _:
            return (UNKNOWN, value)
    return ANYTHING


def _words(words: list[str]) -> Items:
    return Items(tuple(ast.Constant(word) for word in words[:_LONGEST_LIST]), len(words) <= _LONGEST_LIST)


def _shell_words(text: str) -> Values:
    try:
        return (_words(shlex.split(text)),) if len(text) < 8192 else ANYTHING
    except ValueError:
        return ANYTHING
