"""Where APIs enter a file: import statements, globals, and a few well-known back doors."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from . import apis
from .bindings import TOP, Binding, Index
from .syntax import FUNCTIONS, callee, field, parts, unwrap

_ONLY_ON_PROCESS = frozenset({"env", "mainModule", "binding", "getBuiltinModule", "dlopen"})


class Imported(NamedTuple):
    """One name that a statement takes from a module."""

    name: str | None
    """None for the module as a whole."""
    binding: Binding | None
    """None when it is exported again."""


def static_imports(index: Index) -> Iterator[tuple[Node, str, list[Imported]]]:
    """Each statement that loads a module, with its specifier. Those that take only types load nothing."""
    for statement in (*index.nodes["import_statement"], *index.nodes["export_statement"]):
        specifier = field(statement, "source")
        names: list[Imported] = []
        typed = False
        pending = [] if _is_type(statement) else parts(statement)
        for part in pending:
            if part.type in ("import_specifier", "export_specifier"):
                if _is_type(part):
                    typed = True
                elif words := parts(part):
                    names.append(Imported(index.source.name(words[0]), index.binding(words[-1])))
            elif part.type == "identifier":
                names.append(Imported(None, index.binding(part)))
            elif part.type != "import_attribute":
                specifier = specifier or field(part, "source")
                pending.extend(parts(part))
        if specifier and pending and (names or not typed):
            everything = statement.type == "export_statement" and not names
            yield statement, index.source.name(specifier), [Imported(None, None)] if everything else names


def _is_type(node: Node) -> bool:
    return any(child.type in ("type", "typeof") and not child.is_named for child in node.children[:2])


def ambient(index: Index) -> Iterator[tuple[Node, str]]:
    """Each expression that is an API without having been imported."""
    # CommonJS passes these two in as parameters, so `var require` does not hide the real one.
    redeclared = [index.top.names[name] for name in ("require", "module") if name in index.top.names]
    for binding in (*index.globals.values(), *(binding for binding in redeclared if None not in binding.values)):
        if binding.name != "default" and (api := apis.member("globalThis", binding.name)):
            yield from ((node, api) for node in binding.reads)
    for call in index.calls.values():
        function = None if call.word else call.function
        if function and function.type == "function_expression" and _returns_this(function):
            yield call.node, "globalThis"
        elif function and call.body == TOP and function.type == "subscript_expression":
            indexed = index.binding(field(function, "object"))
            if indexed and indexed.name == "arguments":
                yield function, "require"
    for node in index.nodes["meta_property"]:
        if index.source.raw(node).startswith("import"):
            yield node, "import.meta"
    for node in index.nodes["member_expression"]:
        name = index.source.name(word) if (word := field(node, "property")) else ""
        if name == "constructor" and _is_function(index, field(node, "object")):
            yield node, "globalThis.Function"
        elif name in _ONLY_ON_PROCESS and (owner := field(node, "object")) and _property(index, owner) == "process":
            yield owner, "process"
    for node in index.nodes["subscript_expression"]:
        if _property(index, node) == "constructor" and _is_function(index, field(node, "object")):
            yield node, "globalThis.Function"


def _returns_this(function: Node) -> bool:
    statements = parts(field(function, "body"))
    return [part.type for statement in statements[:2] for part in (statement, *parts(statement))] == [
        "return_statement",
        "this",
    ]


def _property(index: Index, member: Node | None) -> str:
    name = field(member, "property") or field(member, "index")
    return index.source.name(name) if name and name.type in ("property_identifier", "string") else ""


def _is_function(index: Index, node: Node | None) -> bool:
    """Whether `node.constructor` is plainly one of the constructors that compile code."""
    node = index.definition(node)
    if node and node.type == "call_expression" and _property(index, callee(node)) == "getPrototypeOf":
        node = unwrap(next(iter(index.arguments(node)), None))
    if node and _property(index, node) == "prototype":
        binding = index.binding(field(node, "object"))
        return bool(binding and binding.name == "Function")
    return bool(node and (node.type in FUNCTIONS or _property(index, node) == "constructor"))
