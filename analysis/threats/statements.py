"""Cuts a block of prose or code into statements of bounded length."""

from collections.abc import Iterator
from typing import NamedTuple

from ..markdown.blocks import KEY, LONGEST_LEAD, Block, is_marker
from ..matching import Signals
from .signals import signals_of_statement

LONGEST_STATEMENT = 1500
_OVERLAP = 300
_MOST_LINES = 40
_LONGEST_LIST = 500


class Statement(NamedTuple):
    text: str
    line: int
    signals: Signals
    remark: str = ""
    """The comment just above it, or the line that introduces its list."""
    is_item: bool = False
    """Whether it begins an item of a list in prose."""

    @property
    def is_remark(self) -> bool:
        if self.text.startswith(("/*", "* ")):
            return not self.text.partition("*/")[2]
        return not self.text.startswith("#>") and self.text.startswith(("#", "//", '"""', "'''"))


class Hit(NamedTuple):
    rule: str
    line: int
    reason: str
    source: str
    addresses: tuple[str, ...] = ()


def sentences(block: Block) -> Iterator[Statement]:
    """Wrapped lines are joined. A list item or a table row starts afresh, with what introduces it as its remark."""
    items: list[tuple[int, list[str]]] = []
    for number, line in enumerate(block.text.split("\n"), block.line):
        first = line.lstrip().partition(" ")[0]
        if not items or first == "$" or first.startswith("|") or is_marker(first):
            items.append((number, []))
        items[-1][1].append(line.lstrip("> ").removesuffix("\\"))
    remark = ""
    for number, lines in items:
        text = " ".join(" ".join(lines).replace("**", "").split())
        marker, _, rest = text.partition(" ")
        is_item = is_marker(marker)
        for sentence in (rest if is_item else text).replace("e.g. ", "e.g., ").replace(". ", ".\n").split("\n"):
            for piece in bounded_pieces(sentence):
                yield Statement(piece, number, signals_of_statement(piece), remark, is_item)
                is_item = False
        if text.endswith(":") or (text.startswith("|") and not remark):
            remark = text[-LONGEST_LEAD:]


def keys_above(statement: Statement, block: Block) -> Iterator[str]:
    """The keys or variables that it is listed under, by indentation, nearest first."""
    lines = (block.around or block.text).split("\n", statement.line + 1)
    at = statement.line - (1 if block.around else block.line)
    is_recipe = 0 <= at < len(lines) and lines[at].startswith("\t") and statement.text[:1] not in "\"'{["  # of make
    depth = _depth(lines[at]) if 0 <= at < len(lines) and not is_recipe else 0
    for line in reversed(lines[max(at - _LONGEST_LIST, 0) : max(at, 0)]):
        if line.strip() and not line.lstrip().startswith("#") and _depth(line) < depth:
            depth = _depth(line)
            if key := KEY.first(line[:200]):
                yield key.text


def _depth(line: str) -> int:
    """In YAML, a list may stand directly under its key."""
    return len(line) - len(line.lstrip(" \t-"))


def statements(block: Block) -> Iterator[Statement]:
    """Logical lines, in any language: a call or a command that is wrapped over several lines is one statement."""
    held: list[str] = []
    start = depth = 0
    remark, in_text = "", False
    lines = block.text.split("\n")
    for number, line in enumerate([*lines, ""], block.line):
        bare = line.strip()
        if held and not bare and (depth > 0 or in_text) and number < block.line + len(lines):
            continue
        if bare.startswith(("#", "//")) and not held:
            remark = bare[:LONGEST_LEAD]
            yield from (Statement(piece, number, signals_of_statement(piece)) for piece in bounded_pieces(bare))
            continue
        if not held:
            start, depth = number, 0
        if bare:
            held.append(bare.removesuffix("\\"))
            count = bare.count
            depth += count("(") + count("[") + count("{") - count(")") - count("]") - count("}")
            if count('"""') % 2:
                in_text = not in_text and bare.partition('"""')[0].rstrip("fbr ")[-1:] in "=(,:n"
            is_data = len(held) == 1 and bare[0] in '"{['  # each line of a JSON document stands alone
            is_open = bare.endswith(("\\", "|")) or in_text or (depth > 0 and not is_data and not _opens_body(bare))
            if is_open and len(held) < _MOST_LINES:
                continue
        if held:
            for piece in bounded_pieces(" ".join(held)):
                yield Statement(piece, start, signals_of_statement(piece), remark)
            held = []
        else:
            remark = ""


def _opens_body(line: str) -> bool:
    return line.endswith("{") and not line[:-1].rstrip().endswith(("=", "(", ",", ":", "[", "return", "'", '"'))


def bounded_pieces(text: str) -> Iterator[str]:
    """Padding cannot push two halves of a command apart, and a cut falls between statements where it can."""
    if "  " in text or "\t" in text:
        text = " ".join(text.split())
    at = 0
    while len(text) - at > LONGEST_STATEMENT:
        end = at + LONGEST_STATEMENT
        cut = text.find(";", at + _OVERLAP // 3, end) + 1
        yield text[at : cut or end]
        at = cut or end - _OVERLAP
    yield text[at:]
