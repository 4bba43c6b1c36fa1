"""What an expression may stand for, as far as can be told without running it."""

import ast
from collections.abc import Iterable

from msgspec import Struct

HOLE = "\0"
"""Stands in a `Text` for a part that is only known at run time."""


class Text(Struct, frozen=True, gc=False):
    value: str
    path: bool = False
    """Whether it is a `pathlib` path."""

    @property
    def known(self) -> str | None:
        return None if HOLE in self.value else self.value

    @property
    def prefix(self) -> str:
        return self.value.partition(HOLE)[0]


class Ref(Struct, frozen=True, gc=False):
    """Something from another module, by dotted name. `()` marks a call's result: `requests.Session().get`."""

    name: str
    subject: Text | None = None
    """The path or base address that the object was made with."""


class Local(Struct, frozen=True, gc=False):
    """A function or class of this module, by qualified name, or an instance of that class."""

    name: str
    instance: bool = False


class Items(Struct, frozen=True, gc=False):
    """A list, tuple or set, or the values of a dict."""

    nodes: tuple[ast.expr, ...]
    exact: bool = True
    """False when more items may follow."""


Value = Text | Ref | Local | Items
Values = tuple[Value, ...]
"""Every alternative."""

UNKNOWN = Text(HOLE)
ANYTHING: Values = (UNKNOWN,)
ANY_MODULE = "<module>"
NAMESPACE = "<globals>"
SPEC = "<spec>"


def texts(values: Iterable[Value]) -> tuple[Text, ...]:
    """The alternatives as strings. Whatever is not a string is an unknown one."""
    return tuple(dict.fromkeys(value if isinstance(value, Text) else UNKNOWN for value in values)) or (UNKNOWN,)


def certain(values: Iterable[Value]) -> str | None:
    """The one string that `values` can be."""
    first, *others = texts(values)
    return None if others else first.known


def argument(call: ast.Call, position: int | None, keyword: str = "") -> ast.expr | None:
    """The argument given by position or keyword, or the `*` or `**` argument that may hold it."""
    for named in call.keywords:
        if named.arg == keyword:
            return named.value
    if position is not None:
        for index, given in enumerate(call.args):
            if index == position or isinstance(given, ast.Starred):
                return given
    spread = [named.value for named in call.keywords if named.arg is None]
    return ast.Starred(spread[0]) if spread and keyword else None
