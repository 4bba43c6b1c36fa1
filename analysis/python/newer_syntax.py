"""Rewrites the syntax of Python 3.12 and later into 3.11's, keeping every expression on its line.

The result is only ever analysed, so it need not behave the same: it must name and call the same things.
"""

import ast
import re
from collections.abc import Callable

import tree_sitter_python
from tree_sitter import Language, Node, Parser

_GRAMMAR = Language(tree_sitter_python.language())
_LAZY = re.compile(r"^([ \t]*)lazy[ \t]+(?=(?:import|from)\b)", re.MULTILINE)
_COMPREHENSIONS = ("list_comprehension", "set_comprehension", "generator_expression")


def lower(text: str) -> str:
    """Raises `SyntaxError` where a rewrite could lose code."""
    data = _LAZY.sub(r"\1", text).encode()
    root = Parser(_GRAMMAR).parse(data).root_node
    return _Lowering(data).span(root, 0, len(data)).decode()


class _Lowering:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.rewrites: dict[str, Callable[[Node], bytes | None]] = {
            "string": self.string,
            "concatenated_string": self.string,
            "type_parameter": self.type_parameters,
            "type_alias_statement": self.type_alias,
            "except_clause": self.except_clause,
            "list_splat": self.unpacking,
        }

    def raw(self, node: Node) -> bytes:
        return self.data[node.start_byte : node.end_byte]

    def lowered(self, node: Node) -> bytes:
        rewrite = self.rewrites.get(node.type)
        text = rewrite(node) if rewrite else None
        return self.span(node, node.start_byte, node.end_byte) if text is None else text

    def span(self, node: Node, start: int, end: int) -> bytes:
        """The bytes from `start` to `end`, with the children of `node` between them lowered."""
        pieces = []
        for child in node.children:
            if child.child_count and start <= child.start_byte and child.end_byte <= end:
                pieces += [self.data[start : child.start_byte], self.lowered(child)]
                start = child.end_byte
        return b"".join([*pieces, self.data[start:end]])

    def type_parameters(self, node: Node) -> bytes | None:
        declares = node.parent and node.parent.type in ("function_definition", "class_definition")
        return self.dropped(node) if declares else None

    def dropped(self, node: Node) -> bytes:
        pending = [node]
        for inner in pending:
            if inner.type == "call" or (inner.is_error and b"(" in self.raw(inner)):
                raise SyntaxError("a type parameter runs code")
            pending += inner.children
        return b" \\\n" * self.raw(node).count(b"\n")

    def type_alias(self, node: Node) -> bytes | None:
        left = node.child_by_field_name("left")
        # The grammar also takes `type(x).a = 1` for an alias.
        if not left or not left.children or (head := left.children[0]).type not in ("identifier", "generic_type"):
            return None
        name = self.raw(head.children[0]) + self.dropped(head.children[-1]) if head.children else self.raw(head)
        breaks = b" \\\n" * self.data.count(b"\n", node.start_byte, left.start_byte)
        return name + breaks + self.span(node, left.end_byte, node.end_byte)

    def except_clause(self, node: Node) -> bytes | None:
        kinds = node.children_by_field_name("value")
        if len(kinds) < 2:
            return None
        start, end = kinds[0].start_byte, kinds[-1].end_byte
        head, tail = self.span(node, node.start_byte, start), self.span(node, end, node.end_byte)
        return head + b"(" + self.span(node, start, end) + b")" + tail

    def unpacking(self, node: Node) -> bytes | None:
        unpacks = node.parent and node.parent.type in _COMPREHENSIONS
        return b"[" + self.span(node, node.start_byte, node.end_byte) + b"]" if unpacks else None

    def string(self, node: Node) -> bytes | None:
        """An f-string or t-string becomes a sum of its literal parts and its expressions."""
        strings = [node] if node.type == "string" else [part for part in node.children if part.type == "string"]
        if not any(letter in self.raw(part.children[0]).lower() for part in strings for letter in (b"f", b"t")):
            return None
        if node.has_error:
            raise SyntaxError("a malformed string")
        pieces, at = [b'(""'], node.start_byte
        for term, start, end in (term for part in strings for term in self.terms(part)):
            pieces += [b"\n" * self.data.count(b"\n", at, start), b"+", term]
            at = end
        return b"".join([*pieces, b"\n" * self.data.count(b"\n", at, node.end_byte), b")"])

    def terms(self, string: Node) -> list[tuple[bytes, int, int]]:
        """Each term, with the range of the source whose line breaks it keeps."""
        terms = []
        for part in string.children:
            if part.type == "string_content":
                terms.append((self.literal(string, part), part.start_byte, part.start_byte))
            elif part.type == "interpolation":
                terms += self.interpolation(part)
        return terms

    def interpolation(self, node: Node) -> list[tuple[bytes, int, int]]:
        expression = node.child_by_field_name("expression")
        if expression is None:
            raise SyntaxError("an empty interpolation")
        # Brackets keep a converted or padded value from being folded as if it were plain.
        shape = b"(%s)" if node.child_count == 3 else b"[%s]"
        terms = [(shape % self.lowered(expression), expression.start_byte, expression.end_byte)]
        if specifier := node.child_by_field_name("format_specifier"):
            for nested in specifier.children:
                if nested.type == "format_expression":
                    terms += self.interpolation(nested)
        return terms

    def literal(self, string: Node, content: Node) -> bytes:
        opener, text = self.raw(string.children[0]).lower(), self.raw(content)
        plain = opener.translate(None, b"ft")
        if plain != opener:
            text = text.replace(b"{{", b"{").replace(b"}}", b"}")
        # The space keeps a final quote or backslash from touching the closing quote.
        value = ast.literal_eval((plain + text + b" " + plain.lstrip(b"rbu")).decode())
        return ascii(value[:-1]).encode()
