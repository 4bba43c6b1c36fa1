"""One walk over a file, which finds what each name refers to and lists the nodes that later steps start from."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct
from tree_sitter import Node

from .syntax import CLASSES, FUNCTIONS, MEMBERS, Source, callee, children, field, parts, unwrap

TOP = 0
"""The body of the file itself. A function's body goes by the id of its node."""

_NOT_RUN = frozenset({
    "comment", "string", "regex", "number", "property_identifier", "string_fragment", "type_annotation",
    "type_arguments", "type_parameters", "type_alias_declaration", "interface_declaration", "ambient_declaration",
    "function_signature", "method_signature", "abstract_method_signature", "index_signature", "implements_clause",
    "type_query", "function_type", "object_type", "type_predicate_annotation", "jsx_closing_element",
})  # fmt: skip
_MAIN_GUARDS = frozenset({
    b"require.main===module", b"module===require.main", b"require.main==module", b"module==require.main",
    b"import.meta.main",
})  # fmt: skip


class Binding:
    """A variable. One that the file never declares is a global."""

    __slots__ = ("exported", "name", "reads", "values", "writes")

    def __init__(self, name: str) -> None:
        self.name = name
        self.reads: list[Node] = []
        self.values: list[Node | None] = []
        """What is assigned to it, with None for a value that has no expression, such as a parameter's."""
        self.writes: list[Node] = []
        """Where it is declared or assigned."""
        self.exported = False


class Scope:
    __slots__ = ("_hoists_to", "body", "inner", "names", "reads", "writes")

    def __init__(self, outer: "Scope | None", *, body: int | None = None, hoists: bool = False) -> None:
        self.body: int = body if body is not None else outer.body if outer else TOP
        self._hoists_to: Scope | None = outer.hoists_to if outer and not hoists else None
        self.names: dict[str, Binding] = {}
        self.inner: list[Scope] = []
        self.reads: list[Node] = []
        self.writes: list[tuple[Node, Node | None]] = []
        if outer:
            outer.inner.append(self)

    @property
    def hoists_to(self) -> "Scope":
        return self._hoists_to or self


class Site(Struct, frozen=True, gc=False):
    """A call."""

    node: Node
    body: int
    function: Node | None
    """What is called, without anything that wraps it."""
    word: str
    """The variable or the property that is called, unless its name is computed."""


class Taken(NamedTuple):
    """Where a name gets a value that has no expression of its own."""

    holder: Node
    """The function whose parameter it is, or else the expression that it is a part of."""
    position: int | None = None
    """A parameter's. None for the rest of them."""
    whole: bool = False
    defaults: tuple[Node, ...] = ()
    key: Node | None = None
    """The property that a pattern takes it from."""


class Index:
    """Nothing here recurses, and no node is asked for its parent, which takes time in proportion to its depth."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.parents: dict[int, Node] = {}
        self.bindings: dict[int, Binding] = {}
        """By the id of each identifier."""
        self.globals: dict[str, Binding] = {}
        self.calls: dict[int, Site] = {}
        self.nodes: defaultdict[str, list[Node]] = defaultdict(list)
        """Nodes of the kinds that later steps look for, by kind."""
        self.variadic: set[int] = set()
        """Functions that mention `arguments`."""
        self._patterns: list[tuple[Node, Node]] = []
        """Each with the expression that it takes apart."""
        self.returns: dict[int, list[Node]] = {}
        """By the id of a function."""
        self.top = Scope(None)
        self._pending: list[tuple[Node, str, Scope]] = [(source.root, source.root.type, self.top)]
        self._long_lists: dict[int, list[Node]] = {}
        self._may_guard = b"main" in source.data
        self._walk()
        self._link()

    @cached_property
    def sources(self) -> dict[int, Taken]:
        """By the id of an identifier that is assigned."""
        patterns = [(pattern, Taken(value)) for pattern, value in self._patterns]
        for function in self.nodes["function"]:
            patterns += [(each, Taken(function, at, whole=True)) for at, each in enumerate(self.parameters(function))]
        return dict(_taken_by_names(patterns))

    def arguments(self, call: Node) -> list[Node]:
        given = field(call, "arguments")
        return [given] if given and given.type == "template_string" else self._parts(given)

    def parameters(self, function: Node) -> list[Node]:
        single = field(function, "parameter")
        listed = [single] if single else self._parts(field(function, "parameters"))
        return listed[1:] if listed and (field(listed[0], "pattern") or listed[0]).type == "this" else listed

    def _parts(self, node: Node | None) -> list[Node]:
        """A long list is asked for once per item, so it is kept."""
        if node is None or node.named_child_count <= 8:
            return parts(node)
        if node.id not in self._long_lists:
            self._long_lists[node.id] = parts(node)
        return self._long_lists[node.id]

    def binding(self, node: Node | None) -> Binding | None:
        return self.bindings.get(node.id) if node else None

    def definition(self, node: Node | None) -> Node | None:
        """The expression behind `node`, through variables that are assigned once."""
        for _ in range(16):
            node = unwrap(node)
            if not (value := self.only_value(self.binding(node))):
                break
            node = value
        return node

    def only_value(self, binding: Binding | None) -> Node | None:
        """Another file can set a global, and `with` can put any object's property in place of a variable."""
        if not binding or self.globals.get(binding.name) is binding or self.nodes["with_statement"]:
            return None
        return unwrap(binding.values[0]) if len(binding.values) == 1 else None

    def _walk(self) -> None:
        pending, parents, visitor = self._pending, self.parents, _VISITORS.get
        while pending:
            node, kind, scope = pending.pop()
            if (visit := visitor(kind)) and visit(self, node, scope):
                continue
            for child in children(node):
                kind = child.type
                if kind not in _NOT_RUN:
                    parents[child.id] = node
                    if kind == "identifier" or kind == "shorthand_property_identifier":
                        scope.reads.append(child)
                    else:
                        pending.append((child, kind, scope))

    def _push(self, child: Node | None, parent: Node, scope: Scope) -> None:
        if child and (kind := child.type) not in _NOT_RUN:
            self.parents[child.id] = parent
            if kind == "identifier":
                scope.reads.append(child)
            else:
                self._pending.append((child, kind, scope))

    def _link(self) -> None:
        visible: defaultdict[str, list[Binding]] = defaultdict(list)
        pending = [(self.top, True)]
        while pending:
            scope, entering = pending.pop()
            if not entering:
                for name in scope.names:
                    visible[name].pop()
                continue
            for name, binding in scope.names.items():
                visible[name].append(binding)
            for node in scope.reads:
                binding = self._look_up(node, visible)
                binding.reads.append(node)
                if binding.name == "arguments":
                    self.variadic.add(scope.hoists_to.body)
            for node, value in scope.writes:
                binding = self._look_up(node, visible)
                binding.values.append(value)
                binding.writes.append(node)
            pending.append((scope, False))
            pending += [(inner, True) for inner in scope.inner]
            scope.inner, scope.reads, scope.writes = [], [], []

    def _look_up(self, node: Node, visible: dict[str, list[Binding]]) -> Binding:
        name = self.source.name(node)
        declared = visible.get(name)
        if not declared and name not in self.globals:
            self.globals[name] = Binding(name)
        binding = self.bindings[node.id] = declared[-1] if declared else self.globals[name]
        return binding

    def _assign(self, pattern: Node | None, value: Node | None, scope: Scope, owner: Scope | None) -> list[Binding]:
        """Records the variables that `pattern` sets, and declares them in `owner` if there is one."""
        declared = []
        pending = [(pattern, value)]
        while pending:
            node, value = pending.pop()
            if node is None:
                continue
            kind = node.type
            if kind in ("identifier", "shorthand_property_identifier_pattern", "type_identifier"):
                if owner:
                    declared.append(self._declare(node, owner))
                scope.writes.append((node, value))
            elif kind in ("object_pattern", "array_pattern", "rest_pattern", "formal_parameters"):
                if kind == "object_pattern":
                    self.nodes[kind].append(node)
                pending += [(part, None) for part in parts(node)]
            elif kind == "parenthesized_expression":
                pending.extend((part, value) for part in parts(node))
            elif kind == "pair_pattern":
                self._push(field(node, "key"), node, scope)
                pending.append((field(node, "value"), None))
            elif kind.endswith(("assignment_pattern", "_parameter")):
                self._push(field(node, "right") or field(node, "value"), node, scope)
                pending.append((field(node, "left") or field(node, "pattern"), None))
                for part in parts(node):
                    if part.type == "decorator":
                        self._push(part, node, scope)
            else:
                self.nodes["target"].append(node)
                self._pending.append((node, kind, scope))
        return declared

    def _declare(self, node: Node, owner: Scope) -> Binding:
        name = self.source.name(node)
        if name not in owner.names:
            owner.names[name] = Binding(name)
        return owner.names[name]

    def _export(self, declaration: Node, declared: list[Binding]) -> None:
        parent = self.parents.get(declaration.id)
        if parent and parent.type == "export_statement":
            for binding in declared:
                binding.exported = True

    def _variables(self, node: Node, scope: Scope) -> bool:
        owner = scope.hoists_to if node.type == "variable_declaration" else scope
        for declarator in parts(node):
            name, value = field(declarator, "name"), field(declarator, "value")
            if name and name.type == "identifier" and not value:
                self._export(node, [self._declare(name, owner)])
            else:
                self._export(node, self._assign(name, value, scope, owner))
                self._push(value, declarator, scope)
                if name and value and name.type != "identifier":
                    self._patterns.append((name, value))
        return True

    def _function(self, node: Node, scope: Scope) -> bool:
        self.nodes["function"].append(node)
        head = Scope(scope, body=node.id, hoists=True)
        name = field(node, "name")
        if node.type == "method_definition":
            self._push(name, node, scope)
        elif node.type.endswith("declaration"):
            self._export(node, self._assign(name, node, scope, scope))
        else:
            self._assign(name, node, head, head)
        self._assign(field(node, "parameters") or field(node, "parameter"), None, head, head)
        # Default values cannot see the body's variables, yet a `var` named like a parameter starts with its value.
        inside = Scope(head, hoists=True)
        inside.names.update(head.names)
        self._push(field(node, "body"), node, inside)
        for part in node.children_by_field_name("decorator"):
            self._push(part, node, scope)
        return True

    def _class(self, node: Node, scope: Scope) -> bool:
        inside, name = Scope(scope), field(node, "name")
        owner = inside if node.type == "class" else scope
        self._assign(name, node, owner, owner)
        for part in parts(node):
            if part != name:
                self._push(part, node, inside)
        return True

    def _body(self, node: Node, scope: Scope) -> bool:
        inside = Scope(scope)
        for part in children(node):
            self._push(part, node, inside)
        return True

    def _block(self, node: Node, scope: Scope) -> bool:
        inside = Scope(scope, hoists=node.type in ("class_static_block", "internal_module", "module"))
        target = field(node, "parameter") if node.type == "catch_clause" else field(node, "left")
        if target:
            kind = field(node, "kind")
            owner = None if not kind else scope.hoists_to if kind.type == "var" else inside
            self._assign(target, None, inside, inside if node.type == "catch_clause" else owner)
            if items := field(node, "right"):
                self._patterns.append((target, items))
        for part in children(node):
            if part != target:
                self._push(part, node, inside)
        return True

    def _if(self, node: Node, scope: Scope) -> bool:
        test, then = (unwrap(field(node, "condition")), field(node, "consequence")) if self._may_guard else (None, None)
        if not test or not then or test.end_byte - test.start_byte > 40:
            return False
        if b"".join(self.source.data[test.start_byte : test.end_byte].split()) not in _MAIN_GUARDS:
            return False
        self._push(then, node, Scope(scope, body=then.id))
        self._push(field(node, "alternative"), node, scope)
        return True

    def _assignment(self, node: Node, scope: Scope) -> bool:
        target, value = field(node, "left") or field(node, "argument"), field(node, "right")
        if node.type == "assignment_expression":
            self.nodes[node.type].append(node)
            self._assign(target, value, scope, None)
        else:
            self._push(target, node, scope)
            if target and target.type == "identifier":
                scope.writes.append((target, None))
            elif target:
                self.nodes["updated"].append(target)
        if target and value and (node.type != "assignment_expression" or target.type.endswith("_pattern")):
            self._patterns.append((target, value))
        self._push(value, node, scope)
        return True

    def _return(self, node: Node, scope: Scope) -> bool:
        self.returns.setdefault(scope.body, []).extend(parts(node))
        return False

    def _import(self, node: Node, scope: Scope) -> bool:
        if node.type == "export_statement" and not field(node, "source"):
            return False
        self.nodes[node.type].append(node)
        pending = parts(node) if node.type == "import_statement" else []
        for part in pending:
            if part.type == "import_specifier":
                pending.extend(parts(part)[-1:])
            elif part.type == "identifier":
                self._assign(part, None, scope, scope)
            elif part.type != "import_attribute":
                pending.extend(parts(part))
        return True

    def _export_specifier(self, node: Node, scope: Scope) -> bool:
        self._push(field(node, "name"), node, scope)
        return True

    def _call(self, node: Node, scope: Scope) -> bool:
        function = unwrap(callee(node))
        name = field(function, "property") if function and function.type != "identifier" else function
        self.calls[node.id] = Site(node, scope.body, function, self.source.name(name) if name else "")
        return False

    def _note(self, node: Node, scope: Scope) -> bool:
        self.nodes[node.type].append(node)
        return False


def _taken_by_names(pending: list[tuple[Any, Taken]]) -> Iterator[tuple[int, Taken]]:
    for node, found in pending:
        kind = node.type if node else ""
        if kind in ("identifier", "shorthand_property_identifier_pattern"):
            yield node.id, found if kind == "identifier" else found._replace(key=node)
        elif kind.endswith(("assignment_pattern", "_parameter")):
            default = filter(None, [field(node, "right") or field(node, "value")])
            found = found._replace(defaults=(*found.defaults, *default))
            pending.append((field(node, "left") or field(node, "pattern"), found))
        elif kind.endswith("_pattern"):
            is_rest = kind == "rest_pattern" and found.whole
            found = found._replace(whole=False, position=None if is_rest else found.position, key=field(node, "key"))
            pending += [(part, found) for part in parts(node)[kind == "pair_pattern" :]]


_BLOCKS = ("for_in_statement", "catch_clause", "class_static_block", "internal_module", "module")
_VISITORS: dict[str, Callable[[Index, Node, Scope], bool]] = {
    **dict.fromkeys(("variable_declaration", "lexical_declaration", "using_declaration"), Index._variables),
    **dict.fromkeys(FUNCTIONS, Index._function),
    **dict.fromkeys(CLASSES, Index._class),
    **dict.fromkeys(("statement_block", "for_statement", "switch_body"), Index._body),
    **dict.fromkeys(_BLOCKS, Index._block),
    **dict.fromkeys(("assignment_expression", "augmented_assignment_expression"), Index._assignment),
    **dict.fromkeys(("import_statement", "export_statement"), Index._import),
    **dict.fromkeys(("call_expression", "new_expression"), Index._call),
    **dict.fromkeys((*MEMBERS, "meta_property", "with_statement"), Index._note),
    "update_expression": Index._assignment,
    "export_specifier": Index._export_specifier,
    "if_statement": Index._if,
    "return_statement": Index._return,
}
"""Each returns whether it has dealt with the node's children."""
