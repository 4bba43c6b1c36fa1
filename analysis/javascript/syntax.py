"""Parsing, and small questions about one node."""

import codecs
import re
from bisect import bisect_right
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, Literal

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from ...core.base.text import decode_text, excerpt

Dialect = Literal["javascript", "typescript", "tsx"]

FUNCTIONS = frozenset({
    "function_declaration", "generator_function_declaration", "function_expression", "generator_function",
    "arrow_function", "method_definition",
})  # fmt: skip
CLASSES = frozenset({"class", "class_declaration", "abstract_class_declaration"})
MEMBERS = frozenset({"member_expression", "subscript_expression"})
WRAPPERS = frozenset({
    "parenthesized_expression", "await_expression", "as_expression", "satisfies_expression", "non_null_expression",
    "type_assertion", "instantiation_expression",
})  # fmt: skip
"""Expressions whose value is that of the one inside."""

_COMMENTS = ("comment", "html_comment")
_LOOKED_THROUGH = WRAPPERS | {"sequence_expression"}
_ESCAPE = re.compile(
    r"\\(?:u\{0*([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([0-3]?[0-7]{1,2})|(.))", re.S
)
_SIMPLE_ESCAPES = {
    "n": "\n",
    "t": "\t",
    "r": "\r",
    "b": "\b",
    "f": "\f",
    "v": "\v",
    "\n": "",
    "\u2028": "",
    "\u2029": "",
}


@cache
def _language(dialect: Dialect) -> Language:
    grammars = {
        "javascript": tree_sitter_javascript.language,
        "typescript": tree_sitter_typescript.language_typescript,
        "tsx": tree_sitter_typescript.language_tsx,
    }
    return Language(grammars[dialect]())


class Lines:
    """Says where a byte stands. It outlives the syntax tree."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate([len(line) + 1 for line in self._data.split(b"\n")]))

    def number(self, start: int) -> int:
        return bisect_right(self._ends, start) + 1

    def excerpt(self, start: int) -> str:
        """The line, or in minified code the part of it that begins at `start`."""
        nearby = max(0, start - 80)
        if (newline := self._data.rfind(b"\n", nearby, start)) >= 0 or nearby == 0:
            start = newline + 1
        return excerpt(self._data[start : start + 400].partition(b"\n")[0].decode(errors="replace"))

    def locate(self, start: int) -> tuple[int, str]:
        return self.number(start), self.excerpt(start)


class Source:
    """One parsed file."""

    def __init__(self, data: bytes, dialect: Dialect) -> None:
        # Without a mark the bytes are UTF-8, as Node reads them, however much they resemble UTF-16.
        if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            text = decode_text(data, "", lenient=True)
        else:
            text = data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
        self.data = text.encode()
        self.root = Parser(_language(dialect)).parse(self.data).root_node
        self.lines = Lines(self.data)

    def raw(self, node: Node) -> str:
        return self.data[node.start_byte : node.end_byte].decode(errors="replace")

    def name(self, node: Node) -> str:
        """An identifier, which may be spelled with escapes, or the contents of a string."""
        raw = self.data[node.start_byte : node.end_byte].decode(errors="replace")
        return raw if raw.isidentifier() else unescape(raw[1:-1] if node.type == "string" else raw)

    def line(self, node: Node) -> int:
        return self.lines.number(node.start_byte)

    def excerpt(self, node: Node) -> str:
        return self.lines.excerpt(node.start_byte)

    def first_error(self) -> Node | None:
        if not self.root.has_error:
            return None
        node = self.root
        while not node.is_error and (inner := next((child for child in node.children if child.has_error), None)):
            node = inner
        return node


def unescape(text: str) -> str:
    return _ESCAPE.sub(_unescaped, text) if "\\" in text else text


def _unescaped(found: re.Match[str]) -> str:
    if found[5] is not None:
        return _SIMPLE_ESCAPES.get(found[5], found[5])
    code = int(found[4], 8) if found[4] else int(found[1] or found[2] or found[3], 16)
    return "\ufffd" if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else chr(code)


def field(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def children(node: Node) -> list[Node]:
    """`named_children` keeps every child alive, punctuation too, so it serves only where indexing would be slow."""
    count = node.named_child_count
    if count > 8:
        return node.named_children
    child: Any = node.named_child  # never None, as the count is known
    return [child(0)] if count == 1 else list(map(child, range(count)))


def parts(node: Node | None) -> list[Node]:
    """Named children, comments aside."""
    return [child for child in children(node) if child.type not in _COMMENTS] if node else []


def operator(node: Node) -> str:
    found = field(node, "operator")
    return found.type if found else ""


def callee(call: Node) -> Node | None:
    return field(call, "constructor" if call.type == "new_expression" else "function")


def unwrap(node: Node | None) -> Node | None:
    """Looks through parentheses, casts, `await` and `(0, x)`."""
    while node and node.type in _LOOKED_THROUGH:
        inner = parts(node)
        node = inner[-1 if node.type in ("type_assertion", "sequence_expression") else 0] if inner else None
    return node
