"""The one pass over a syntax tree. It keeps its own stack, since generated code nests deeply."""

import ast
from collections.abc import Callable, Iterable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from .outline import Alias, Imported, Outline, lambda_name, last_word
from .scopes import MAIN, TOP_LEVEL, Binding, Parameter, Scope, end, start

Use = Literal["escape", "inert"] | tuple[Literal["alias", "tested"], str]
"""What becomes of an expression's value. `inert` covers being called, compared or having an attribute taken."""

_TESTS = ("isinstance", "issubclass", "hasattr", "callable")
_GROWS = ("append", "extend", "add")
_REORDERS = ("insert", "pop", "remove", "clear", "reverse", "sort", "__setitem__", "__delitem__")
_UNKNOWN = Binding("unknown")
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class _Place(Struct, frozen=True, gc=False):
    scope: Scope
    unit: str
    until: int
    """The last line of the enclosing block."""


def outline_of(tree: ast.Module) -> Outline:
    return _Walk().run(tree)


class _Walk:
    def __init__(self) -> None:
        self.found = Outline()
        self.stack: list[tuple[ast.AST, _Place, Use]] = []
        self.changes: list[tuple[Scope, str, Binding]] = []

    def run(self, tree: ast.Module) -> Outline:
        self.push(tree.body, _Place(self.found.module, TOP_LEVEL, 1 << 60))
        stack, handler, other = self.stack, _HANDLERS.get, _Walk.other
        while stack:
            node, place, use = stack.pop()
            handler(type(node), other)(self, node, place, use)
        for scope in self.found.scopes:
            scope.settle()
        for scope, name, change in self.changes:
            for owner in scope.owners(name):
                if any(binding.kind != "import" for binding in owner.bindings[name]):  # `os.remove` changes no list
                    owner.bind(name, change)
        local = {name for name, bound in self.found.module.bindings.items() if any(b.kind != "import" for b in bound)}
        for call, unit in self.found.calls:
            if unit in (TOP_LEVEL, MAIN) and last_word(call.func) in local:
                self.found.first_local_call = min(self.found.first_local_call, start(call))
        return self.found

    def push(self, nodes: Iterable[ast.AST | None], place: _Place, use: Use = "escape") -> None:
        for node in nodes:
            if node is not None and type(node) is not ast.Constant:
                self.stack.append((node, place, use))

    def block(self, body: list[ast.stmt], place: _Place) -> _Place:
        inner = _Place(place.scope, place.unit, end(body[-1])[0] if body else 0)
        self.push(body, inner)
        return inner

    def enter(self, scope: Scope) -> Scope:
        self.found.scopes.append(scope)
        return scope

    def other(self, node: ast.AST, place: _Place, use: Use) -> None:
        for _, value in ast.iter_fields(node):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                self.block(value, place)
            elif isinstance(value, list):
                self.push([item for item in value if isinstance(item, ast.AST)], place)
            elif isinstance(value, ast.AST) and value._fields:
                self.push([value], place)
        if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
            place.scope.bind(node.name, _UNKNOWN)
        elif isinstance(node, ast.MatchMapping) and node.rest:
            place.scope.bind(node.rest, _UNKNOWN)

    def used(self, node: ast.expr, place: _Place, use: Use) -> None:
        if use == "escape":
            self.found.escapes.append(node)
        elif isinstance(use, tuple) and use[0] == "alias":
            self.found.aliases.append(Alias(node, place.scope, use[1], node.lineno))
        elif isinstance(use, tuple):
            self.found.tested.append((node, use[1]))

    def name(self, node: ast.Name, place: _Place, use: Use) -> None:
        if isinstance(node.ctx, ast.Load):
            self.found.scope_of[node] = place.scope
            self.found.loaded.add(node.id)
            self.used(node, place, use)
        elif isinstance(node.ctx, ast.Del):
            place.scope.deleted.add(node.id)
        else:
            place.scope.bind(node.id, _UNKNOWN)

    def attribute(self, node: ast.Attribute, place: _Place, use: Use) -> None:
        self.push([node.value], place, "inert")
        if isinstance(node.ctx, ast.Load):
            self.used(node, place, use)
        if node.attr in _GROWS or node.attr in _REORDERS:
            self.change(node.value, place, Binding("extended") if node.attr in _GROWS else _UNKNOWN)

    def change(self, target: ast.expr, place: _Place, change: Binding) -> None:
        self.note_search_path(target)
        if isinstance(target, ast.Name):
            self.changes.append((place.scope, target.id, change))

    def note_search_path(self, target: ast.expr) -> None:
        match target:
            case ast.Attribute(ast.Name("sys" | "_sys"), "path" | "meta_path") | ast.Name("__path__"):
                self.found.changes_search_path = True

    def subscript(self, node: ast.Subscript, place: _Place, use: Use) -> None:
        self.push([node.value], place, "inert")
        self.push(node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice], place, "inert")
        if isinstance(node.ctx, ast.Load):
            self.found.lookups.append((node.value, node.slice, place.unit))
            self.used(node, place, use)
        else:
            self.change(node.value, place, _UNKNOWN)

    def call(self, node: ast.Call, place: _Place, use: Use) -> None:
        word = last_word(node.func)
        self.found.calls.append((node, place.unit))
        self.found.calls_to[word].append(node)
        self.used(node, place, use)
        self.push([node.func], place, "inert")
        self.push(node.args, place, ("tested", word) if word in _TESTS else "escape")
        self.push([named.value for named in node.keywords], place)

    def compare(self, node: ast.Compare, place: _Place, use: Use) -> None:
        operands = [node.left, *node.comparators]
        self.push(operands, place, "inert")
        for operator, key, container in zip(node.ops, operands, node.comparators, strict=False):
            if isinstance(operator, ast.In | ast.NotIn):
                self.found.lookups.append((container, key, place.unit))

    def choice(self, node: ast.IfExp | ast.BoolOp | ast.Await, place: _Place, use: Use) -> None:
        if isinstance(node, ast.IfExp):
            self.push([node.test], place, "inert")
            self.push([node.body, node.orelse], place, use)
        else:
            self.push(node.values if isinstance(node, ast.BoolOp) else [node.value], place, use)

    def sequence(self, node: ast.Tuple | ast.List, place: _Place, use: Use) -> None:
        self.push(node.elts, place, use if use[0] == "tested" else "escape")

    def discarded(self, node: ast.Expr | ast.UnaryOp, place: _Place, use: Use) -> None:
        self.push([node.value if isinstance(node, ast.Expr) else node.operand], place, "inert")

    def store(self, target: ast.expr, binding: Binding, place: _Place) -> Use:
        """Binds `target`, and says what that makes of the stored value."""
        if isinstance(target, ast.Name):
            self.note_search_path(target)
            place.scope.bind(target.id, binding)
            if place.scope.kind != "class":
                return ("alias", target.id)
            self.found.attributes[target.id].append(binding)
        elif isinstance(target, ast.Tuple | ast.List):
            ordered = binding.kind == "value" and not any(isinstance(item, ast.Starred) for item in target.elts)
            for index, item in enumerate(target.elts):
                if binding.kind == "value":
                    self.store(item, binding._replace(kind="item", place=index if ordered else None), place)
                else:
                    self.store(item, binding._replace(kind="unknown"), place)
        else:
            if isinstance(target, ast.Attribute):
                self.note_search_path(target)
                self.found.attributes[target.attr].append(binding)
            if isinstance(binding.source, ast.expr):
                self.found.stores.append((target, binding.source))
            self.push([target], place)
        return "escape"

    def assign(self, node: ast.Assign | ast.AnnAssign, place: _Place, use: Use) -> None:
        if isinstance(node, ast.AnnAssign):
            self.push([node.annotation], place, "inert")
        if node.value:
            binding = Binding("value", node.value, None, end(node), place.until)
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            uses = [self.store(target, binding, place) for target in targets]
            self.push([node.value], place, uses[0] if len(uses) == 1 else "escape")
        elif isinstance(node, ast.AnnAssign) and not isinstance(node.target, ast.Name):
            self.push([node.target], place)

    def binary(self, node: ast.BinOp, place: _Place, use: Use) -> None:
        self.push([node.left, node.right], place, use if use == "inert" and type(node.op) is ast.BitOr else "escape")

    def augment(self, node: ast.AugAssign, place: _Place, use: Use) -> None:
        self.store(node.target, Binding("extended" if isinstance(node.op, ast.Add) else "unknown", node.value), place)
        self.push([node.value], place)

    def walrus(self, node: ast.NamedExpr, place: _Place, use: Use) -> None:
        scope = place.scope
        while scope.kind == "comprehension" and scope.parent:
            scope = scope.parent
        scope.bind(node.target.id, Binding("value", node.value))
        self.push([node.value], place)

    def loop(self, node: ast.For | ast.AsyncFor, place: _Place, use: Use) -> None:
        inner = self.block(node.body, place)
        self.block(node.orelse, place)
        self.store(node.target, Binding("item", node.iter, None, end(node.iter), inner.until), place)
        self.push([node.iter], place)

    def context(self, node: ast.With | ast.AsyncWith, place: _Place, use: Use) -> None:
        self.block(node.body, place)
        for item in node.items:
            binding = Binding("value", item.context_expr, None, end(item.context_expr), place.until)
            stored = self.store(item.optional_vars, binding, place) if item.optional_vars else "inert"
            self.push([item.context_expr], place, stored)

    def branch(self, node: ast.If, place: _Place, use: Use) -> None:
        self.push([node.test], place, "inert")
        self.block(node.orelse, place)
        match node.test:
            case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]) if place.unit == TOP_LEVEL:
                place = replace(place, unit=MAIN)
        self.block(node.body, place)

    def comprehension(self, node: _Comprehension, place: _Place, use: Use) -> None:
        inner = replace(place, scope=self.enter(Scope("comprehension", place.scope.name, place.scope)))
        for generator in node.generators:
            self.store(generator.target, Binding("item", generator.iter), inner)
            self.push([generator.iter], place if generator is node.generators[0] else inner)
            self.push(generator.ifs, inner, "inert")
        self.push([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt], inner)

    def imported(self, node: ast.Import | ast.ImportFrom, place: _Place, use: Use) -> None:
        base = "." * node.level + (f"{node.module}." if node.module else "") if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            if alias.name == "*":
                module = Imported(base[:-1] if base.strip(".") else base, node.lineno)
                self.found.stars.append(module)
                self.found.imports.append(module)
                continue
            self.found.imports.append(Imported(base + alias.name, node.lineno))
            name = alias.asname or alias.name.partition(".")[0]
            target = base + (alias.name if alias.asname else name)
            binding = Binding("import", target, None, end(node), place.until)
            place.scope.bind(name, binding)
            if place.scope.kind == "class":
                self.found.attributes[name].append(binding)
            self.found.aliases.append(Alias(target, place.scope, name, node.lineno))

    def declare(self, node: ast.Global | ast.Nonlocal, place: _Place, use: Use) -> None:
        for name in node.names:
            place.scope.declared[name] = "global" if isinstance(node, ast.Global) else "nonlocal"

    def define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, place: _Place) -> str:
        name = place.scope.qualify(node.name)
        place.scope.bind(node.name, Binding("local", name, None, end(node), place.until))
        self.push(getattr(node, "type_params", ()), place)
        for decorator in node.decorator_list:
            self.call(ast.copy_location(ast.Call(decorator, [], []), decorator), place, "inert")
        return name

    def klass(self, node: ast.ClassDef, place: _Place, use: Use) -> None:
        name = self.define(node, place)
        self.found.bases.setdefault(name, []).extend(node.bases)
        self.push([*node.bases, *node.keywords], place)
        self.block(node.body, replace(place, scope=self.enter(Scope("class", name, place.scope))))

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, place: _Place, use: Use) -> None:
        name = lambda_name(node) if isinstance(node, ast.Lambda) else self.define(node, place)
        inner = replace(place, scope=self.enter(Scope("function", name, place.scope)), unit=name)
        self.found.functions.add(name)
        if isinstance(node, ast.Lambda):
            self.parameters(node.args, use[1] if use[0] == "alias" else name, place, inner.scope, method=False)
            self.found.returns[name].append(Binding("value", node.body))
            self.push([node.body], inner)
            return
        if node.decorator_list or node.args.vararg or node.args.kwarg:
            self.found.indirect.add(name)
        method = place.scope.kind == "class" and "staticmethod" not in map(last_word, node.decorator_list)
        callee = place.scope.name.rpartition(".")[2] if method and node.name == "__init__" else node.name
        self.parameters(node.args, callee, place, inner.scope, method=method)
        self.push([node.returns], place, "inert")
        self.block(node.body, inner)

    def parameters(self, given: ast.arguments, callee: str, outer: _Place, scope: Scope, *, method: bool) -> None:
        ordered = [*given.posonlyargs, *given.args]
        defaults = [*[None] * (len(ordered) - len(given.defaults)), *given.defaults, *given.kw_defaults]
        self.push(defaults, outer)
        for index, (parameter, default) in enumerate(zip([*ordered, *given.kwonlyargs], defaults, strict=True)):
            position = index - method if index < len(ordered) else None
            if position == -1:
                scope.bind(parameter.arg, Binding("self", outer.scope.name))
            else:
                scope.bind(parameter.arg, Binding("parameter", Parameter(callee, position, parameter.arg)))
            if default:
                scope.bind(parameter.arg, Binding("value", default))
            if parameter.annotation:
                scope.bind(parameter.arg, Binding("instance", parameter.annotation))
                self.push([parameter.annotation], outer, "inert")
        for rest in filter(None, (given.vararg, given.kwarg)):
            scope.bind(
                rest.arg, Binding("rest", Parameter(callee, None, "*args" if rest is given.vararg else "**kwargs"))
            )
            self.push([rest.annotation], outer, "inert")

    def result(self, node: ast.Return, place: _Place, use: Use) -> None:
        if node.value:
            self.found.returns[place.unit].append(Binding("value", node.value))
            self.push([node.value], place)


_ROUTES: dict[Callable[[_Walk, Any, _Place, Use], None], tuple[type[ast.AST], ...]] = {
    _Walk.name: (ast.Name,),
    _Walk.attribute: (ast.Attribute,),
    _Walk.subscript: (ast.Subscript,),
    _Walk.call: (ast.Call,),
    _Walk.compare: (ast.Compare,),
    _Walk.choice: (ast.IfExp, ast.BoolOp, ast.Await),
    _Walk.sequence: (ast.Tuple, ast.List),
    _Walk.discarded: (ast.Expr, ast.UnaryOp),
    _Walk.binary: (ast.BinOp,),
    _Walk.assign: (ast.Assign, ast.AnnAssign),
    _Walk.augment: (ast.AugAssign,),
    _Walk.walrus: (ast.NamedExpr,),
    _Walk.loop: (ast.For, ast.AsyncFor),
    _Walk.context: (ast.With, ast.AsyncWith),
    _Walk.branch: (ast.If,),
    _Walk.comprehension: (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp),
    _Walk.imported: (ast.Import, ast.ImportFrom),
    _Walk.declare: (ast.Global, ast.Nonlocal),
    _Walk.klass: (ast.ClassDef,),
    _Walk.function: (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda),
    _Walk.result: (ast.Return,),
}
_HANDLERS = {kind: handler for handler, kinds in _ROUTES.items() for kind in kinds}
