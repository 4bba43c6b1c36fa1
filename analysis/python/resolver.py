"""What each name in a module may hold.

Order is ignored: a name holds the union of everything that is ever bound to it, so no branch can hide a value.
"""

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable

from ..locations import is_secret
from .catalogue import leads_to_rule, member, spellings
from .outline import Outline
from .scopes import Binding, Parameter, Position, Scope, start
from .values import ANY_MODULE, ANYTHING, HOLE, SPEC, UNKNOWN, Items, Local, Ref, Text, Value, Values, argument

_MOST = 24
_ROUNDS = 4
_MOST_POSTPONED = 200
_BUILTINS = frozenset((*dir(builtins), "execfile"))

Compute = Callable[[], Iterable[Value]]


def union(values: Iterable[Value]) -> Values:
    """Without duplicates, and bounded. What matters to a rule is never dropped, so padding cannot push it out."""
    distinct = tuple(values)
    distinct = tuple(dict.fromkeys(distinct)) if len(distinct) > 1 else distinct
    if len(distinct) <= _MOST:
        return distinct
    refs = [Ref(value.name) for value in distinct if isinstance(value, Ref) and leads_to_rule(value.name)]
    secrets = [value for value in distinct if isinstance(value, Text) and is_secret(value.value[:256])]
    return tuple(dict.fromkeys((UNKNOWN, *refs, *secrets[:_MOST], *distinct[: _MOST // 3])))


def absolute(module: str, package: str) -> str:
    """Resolves a relative import. It stays relative when there is no package to resolve it in."""
    name = module.lstrip(".")
    level, parts = len(module) - len(name), package.split(".")
    if not level or not package or level > len(parts):
        return module
    return ".".join(filter(None, [*parts[: len(parts) - level + 1], name]))


class Resolver(ABC):
    def __init__(self, outline: Outline, name: str, package: str) -> None:
        self.outline, self.name, self.package = outline, name, package
        self._settled: dict[Hashable, Values] = {}
        self._tentative: dict[Hashable, Values] = {}
        self._earlier: dict[Hashable, Values] = {}
        self._open: dict[Hashable, Compute] = {}
        self._circular = False

    @abstractmethod
    def evaluate(self, node: ast.expr | None) -> Values: ...

    def remembered(self, key: Hashable, compute: Compute) -> Values:
        """Computes a value once. Values that depend on each other are computed again until they stop changing."""
        found = self._settled.get(key)
        if found is None:
            found = self._tentative.get(key)
        if found is not None:
            return found
        if key in self._open:
            self._circular = True
            return self._earlier.get(key, ANYTHING)
        return self._computed(key, compute) if self._open else self._in_stages(key, compute)

    def _in_stages(self, key: Hashable, compute: Compute) -> Values:
        """A chain of values that is too long for the stack is settled from its far end."""
        postponed, nearest = {key: compute}, (key, compute)
        while True:
            try:
                found = self._computed(*nearest)
            except RecursionError:
                chain = list(self._open.items())
                self._open, self._tentative, self._earlier, self._circular = {}, {}, {}, False
                if not chain or len(postponed) > _MOST_POSTPONED:
                    raise
                if (later := chain[len(chain) * 3 // 4])[0] in postponed:  # one long cycle
                    raise
                postponed[later[0]], nearest = later[1], later
                continue
            if postponed.popitem()[0] == key:
                return found
            nearest = next(reversed(postponed.items()))

    def _computed(self, key: Hashable, compute: Compute) -> Values:
        outermost = not self._open
        self._open[key] = compute
        for _ in range(_ROUNDS):
            found = self._tentative[key] = union(compute())
            if not outermost or not self._circular or self._stable():
                break
            self._earlier, self._tentative = self._tentative, {}
        del self._open[key]
        if outermost:
            self._settled |= self._tentative or self._earlier
            self._tentative, self._earlier, self._circular = {}, {}, False
        return found or ()

    def _stable(self) -> bool:
        return all(
            value in self._earlier.get(key, ())
            for key, values in self._tentative.items()
            for value in values
            if isinstance(value, Ref) and leads_to_rule(value.name)
        )

    def lookup(self, name: str, scope: Scope, at: Position) -> Values:
        found: list[Value] = []
        for owner in scope.owners(name):
            found += self.bound(name, owner)
            if owner.kind in ("function", "comprehension"):
                return tuple(found)
            if self._certainly_bound(name, owner, scope, at):
                return tuple(found)
        return union([*found, *self._inherited(name, bound=bool(found))])

    def bound(self, name: str, scope: Scope) -> Values:
        values = self._settled.get((scope, name)) or self.remembered(
            (scope, name), lambda: self.held(scope.bindings[name])
        )
        # `globals()[key] = value` can rebind anything.
        return (*values, UNKNOWN) if scope.kind == "module" and "globals" in self.outline.calls_to else values

    def _certainly_bound(self, name: str, owner: Scope, user: Scope, at: Position) -> bool:
        if name in owner.deleted:
            return False
        if user is not owner and owner.kind == "module":
            at = max(at, self.outline.first_local_call) if user.kind == "function" else at
        last_star = self.outline.stars[0].line if self.outline.stars else 0
        for binding in owner.bindings[name][-_MOST:]:
            if last_star <= binding.since[0] and binding.since <= at and at[0] <= binding.until:
                return True
        return False

    def _inherited(self, name: str, *, bound: bool) -> list[Value]:
        """What a name means where the module has not bound it."""
        if name in ("__name__", "__package__"):
            known = self.name if name == "__name__" else self.package
            return [Text(known or HOLE)]
        if name == "__spec__":
            return [Ref(SPEC)]
        found: list[Value] = []
        for star in self.outline.stars[:_MOST]:
            found += [ref for ref in self.imported(f"{star.module}.{name}") if not bound or leads_to_rule(ref.name)]
        if name == "__builtins__":
            found.append(Ref("builtins"))
        elif name in _BUILTINS:
            found.append(Ref(f"builtins.{name}"))
        elif not bound:
            # Code given to `exec`, and star imports, use modules that were imported elsewhere.
            found += [UNKNOWN, *(Ref(other) for other in member("", name) if leads_to_rule(other))]
        return found

    def imported(self, module: str) -> list[Ref]:
        name = absolute(module, self.package)
        return [Ref(other) for other in spellings(f"<local>.{name.lstrip('.')}" if name[:1] == "." else name)]

    def held(self, bindings: list[Binding]) -> list[Value]:
        values = [value for binding in bindings for value in self._given(binding)]
        if any(binding.kind == "extended" for binding in bindings):
            return [_extended(value) for value in values] or [UNKNOWN]
        return values

    def _given(self, binding: Binding) -> Iterable[Value]:
        match binding.kind, binding.source:
            case "value", ast.expr() as node:
                return self.evaluate(node)
            case "item", ast.expr() as node:
                return self.items(self.evaluate(node), binding.place)
            case "instance", ast.expr() as node:
                return self._instances(node)
            case "import", str(module):
                return self.imported(module)
            case "local" | "self", str(name):
                return [Local(name, instance=binding.kind == "self")]
            case "parameter", Parameter() as parameter:
                return self.remembered(parameter, lambda: self._passed(parameter))
        return () if binding.kind == "extended" else ANYTHING

    def _passed(self, parameter: Parameter) -> Iterable[Value]:
        yield UNKNOWN  # other modules may call it too
        for call in self.outline.calls_to.get(parameter.function, ()):
            if given := argument(call, parameter.position, parameter.keyword):
                yield from self.evaluate(given)

    def _instances(self, annotation: ast.expr) -> Iterable[Value]:
        if isinstance(annotation, ast.BinOp):
            return [*self._instances(annotation.left), *self._instances(annotation.right)]
        kinds = [value.name for value in self.evaluate(annotation) if isinstance(value, Ref)]
        if "pathlib.Path" in kinds:
            return [Text(HOLE, path=True)]
        return [Ref(f"{kind}()") for kind in kinds if leads_to_rule(f"{kind}()")]

    def items(self, containers: Values, index: int | None = None) -> Values:
        found: list[Value] = []
        for container in containers:
            if isinstance(container, Items):
                found += self._items_of(container, index)
            else:
                found.append(Ref(ANY_MODULE) if container == Ref("sys.modules.values()") else UNKNOWN)
        return union(found)

    def _items_of(self, container: Items, index: int | None) -> Values:
        nodes = container.nodes
        if (
            index is not None
            and 0 <= index < len(nodes)
            and not any(type(n) is ast.Starred for n in nodes[: index + 1])
        ):
            return self.evaluate(nodes[index])
        every = self.remembered(container, lambda: (value for node in nodes for value in self.evaluate(node)))
        return every if container.exact and nodes else (*every, UNKNOWN)

    def name_at(self, node: ast.Name) -> Values:
        scope = self.outline.scope_of.get(node)
        if scope and scope.kind == "function" and node.id in scope.bindings:
            return self.bound(node.id, scope)
        return self.lookup(node.id, scope, start(node)) if scope else ANYTHING


def _extended(value: Value) -> Value:
    if isinstance(value, Items):
        return Items(value.nodes, exact=False)
    return Text(value.value.removesuffix(HOLE) + HOLE, value.path) if isinstance(value, Text) else value
