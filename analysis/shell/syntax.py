"""Shell text as a syntax tree, with the grammar's quirks smoothed over."""

import re
from collections import defaultdict
from functools import cache
from itertools import chain
from operator import attrgetter

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_REPAIRS = (
    (re.compile(r"(?<=[\d\s])<>(?=\s?[/\w\"$])"), " >"),  # opens for reading and writing
    (re.compile(r"(?<=\w)\\\n(\w+)"), "\\1\\\\\n"),  # bash joins a word that is split over two lines
    (re.compile(r"\n\\(?=[a-z])"), "\n"),  # the grammar takes `\program` for an argument of the line above
    (re.compile(r"(?<=\(\()( ?\w{0,20} ?=? ?)10#(?=\$)"), "\\1"),  # a base before an expansion
)
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_START = attrgetter("start_byte")
_LONGEST_CLIMB = 64
_INDENTED = re.compile(rb"(\n[ \t]*+)(?=\$)")
SPACER = "\ue000"


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


class Syntax:
    """A parsed text, with its nodes listed by type in source order."""

    def __init__(self, code: str) -> None:
        for fault, repair in _REPAIRS:
            code = fault.sub(repair, code)
        data = code.encode(errors="replace") + b"\n"
        self._parse(data)
        if b"<<" in data and (spaced := self._with_spacers(data)) != data:
            self._parse(spaced)

    def _with_spacers(self, data: bytes) -> bytes:
        """The grammar misses an expansion that follows the indentation of a line in a here-document."""
        parts, at = [], 0
        for body in self.nodes("heredoc_body"):
            if body.start_byte >= at and expands(self.parent(body)):
                start = max(at, data.rfind(b"\n", 0, body.start_byte))
                parts += [data[at:start], _INDENTED.sub(rb"\1" + SPACER.encode(), data[start : body.end_byte])]
                at = body.end_byte
        return b"".join([*parts, data[at:]])

    def _parse(self, data: bytes) -> None:
        self._tree = Parser(_language()).parse(data)
        self.broken = self._tree.root_node.has_error
        self._nodes: defaultdict[str, list[Node]] = defaultdict(list)
        self._parents: dict[int, Node] = {}
        self._functions: dict[int, Node] = {}
        pending: list[tuple[Node, Node | None]] = [(self._tree.root_node, None)]
        while pending:
            node, function = pending.pop()
            self._nodes[kind := node.type].append(node)
            if function:
                self._functions[node.id] = function
            for child in reversed(node.named_children) if node.named_child_count else ():
                self._parents[child.id] = node
                pending.append((child, node if kind == "function_definition" else function))

    def nodes(self, *types: str) -> list[Node]:
        found = [self._nodes[kind] for kind in types if kind in self._nodes]
        return found[0] if len(found) == 1 else sorted(chain(*found), key=_START) if found else []

    def parent(self, node: Node) -> Node:
        """Constant time, unlike `Node.parent`. The root is its own parent."""
        return self._parents.get(node.id, node)

    def function_around(self, node: Node) -> Node | None:
        return self._functions.get(node.id)

    def redirects(self, command: Node) -> list[Node]:
        """The grammar hangs a command's redirections on the whole list or pipeline that it ends."""
        if self._nodes.keys().isdisjoint(_REDIRECTS):
            return []
        found = [child for child in command.named_children if child.type in _REDIRECTS]
        node, parent = command, self.parent(command)
        while parent.type in ("list", "pipeline", "negated_command") and parent.end_byte == node.end_byte:
            node, parent = parent, self.parent(parent)
        if parent.type == "redirected_statement":
            found += [child for child in parent.named_children if child.type in _REDIRECTS]
        return found + [inner for outer in found for inner in outer.children_by_field_name("redirect")]

    def words(self, command: Node) -> list[Node]:
        """The program and its arguments, those after a redirection included."""
        name = command.child_by_field_name("name")
        words = [*(name.named_children if name else ()), *command.children_by_field_name("argument")]
        for redirect in self.redirects(command):
            words += redirect.children_by_field_name("destination")[1:] + redirect.children_by_field_name("argument")
        return words

    def piped_from(self, command: Node) -> Node | None:
        """The statement whose output `command` reads."""
        node = command
        for _ in range(_LONGEST_CLIMB):
            parent = self.parent(node)
            if parent.type == "pipeline" and node.start_byte > parent.start_byte:
                owner = self.parent(parent)
                if owner.type == "heredoc_redirect" and node == parent.named_child(0):
                    return self.parent(owner)
                return node.prev_named_sibling
            if parent.type not in ("pipeline", "redirected_statement", "subshell", "compound_statement", "list"):
                return None
            node = parent
        return node if "pipeline" in self._nodes else None


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace").replace(SPACER, "") if node else ""


def expands(here_document: Node) -> bool:
    """Whether the delimiter is unquoted."""
    start = next((child for child in here_document.named_children if child.type == "heredoc_start"), None)
    return not any(quote in text(start) for quote in "'\"\\")


def line(node: Node) -> int:
    return node.start_point[0] + 1


def last_command(node: Node) -> Node | None:
    """The simple command that a statement ends with."""
    while node.type in ("redirected_statement", "pipeline", "list") and node.named_children:
        node = node.named_children[0 if node.type == "redirected_statement" else -1]
    return node if node.type == "command" else None
