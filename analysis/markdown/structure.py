"""Where a Markdown file's fences and headings are, and what stands around a line."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec import Struct

_TAG = re.compile(r"[\s{.]*([\w!+-]*)")
_OPENING = re.compile(r"((?:[\s>]|(?:[-*+]|\d{1,9}[.)])[ \t])*+)(?:(`{3,}+)[^`]*|(~{3,}+).*)")
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_OTHER_SPACES = ("\xa0", *map(chr, range(0x2000, 0x200B)), "\u202f", "\u205f", "\u3000")
"""Text that is pasted from a page has these, and an agent types a plain space for each."""
_LONGEST_LINE = 2000
_FARTHEST_LEAD = 100


class Fence(Struct, frozen=True, gc=False):
    start: int
    """The index of its opening line."""
    end: int
    """The index after its last line. One that is never closed runs to the end of the file."""
    markup: str
    info: str
    content: str

    @property
    def tag(self) -> str:
        return found[1].lower() if (found := _TAG.match(self.info)) else ""


class Line(Struct, frozen=True, gc=False):
    number: int
    text: str
    """With the lines that backslashes join to it."""
    fence: str | None
    """The tag of the fence that it stands in."""
    headings: str
    """Those that it stands under, the title aside."""
    lead: str
    """The comment just above it in a fence, or else the sentence that opens the fence."""


class Markdown:
    def __init__(self, text: str) -> None:
        self.written = text
        for space in _OTHER_SPACES:
            text = text.replace(space, " ") if space in text else text
        self.text, self.lines = text, text.split("\n")
        self.marked = [at for at, line in enumerate(self.lines) if "```" in line or "~~~" in line]
        """The indexes of the lines that could open or close a fence."""
        self.fences = list(_fences(self.lines, self.marked))
        self._starts = [fence.start for fence in self.fences]

    def prose(self) -> list[range]:
        """The indexes of the lines before each fence, and of those after the last."""
        return list(map(range, (0, *(fence.end for fence in self.fences)), (*self._starts, len(self.lines))))

    def line(self, number: int) -> Line:
        at = min(number, len(self.lines)) - 1
        headings = self._headings[bisect_right(self._headings, at, key=lambda each: each[0]) - 1][1]
        nearest = bisect_right(self._starts, at) - 1
        if nearest < 0 or at >= self.fences[nearest].end:
            return Line(at + 1, _joined(self.lines, at), None, headings, "")
        return Line(at + 1, _joined(self.lines, at), self.fences[nearest].tag, headings, self._lead(nearest, at))

    def lines_where(self, wanted: Callable[[str], object]) -> Iterator[Line]:
        return (self.line(number) for number, _ in lines_where(self.lines, wanted))

    @cached_property
    def _headings(self) -> list[tuple[int, str]]:
        """Each heading's index, with the headings that hold from there on."""
        found, names, lines = [(-1, "")], dict[int, str](), self.lines
        for at in [at for span in self.prose() for at in span if lines[at][:1] == "#"]:
            if heading := _HEADING.match(lines[at]):
                names = {level: name for level, name in names.items() if level < len(heading[1])}
                names[len(heading[1])] = heading[2][:100]
                found.append((at, " / ".join(name for level, name in names.items() if level > 1)))
        return found

    def _lead(self, fence: int, at: int) -> str:
        start, after = self._starts[fence], self.fences[fence - 1].end if fence else 0
        above = map(str.strip, reversed(self.lines[max(start + 1, at - _FARTHEST_LEAD) : at]))
        if comment := next((line for line in above if not line or line[0] == "#"), ""):
            return comment[:_LONGEST_LINE]
        sentence = next(filter(str.strip, reversed(self.lines[max(after, start - _FARTHEST_LEAD) : start])), "")
        return "" if _HEADING.match(sentence) else sentence[:_LONGEST_LINE].strip()


def lines_where(lines: list[str], wanted: Callable[[str], object]) -> Iterator[tuple[int, str]]:
    """The number and the joined text of each that is wanted, or that backslashes join to one that is."""
    for at in [at for at, line in enumerate(lines) if line and (line[-1] == "\\" or wanted(line))]:
        if wanted(text := _joined(lines, at)):
            yield at + 1, text


def _joined(lines: list[str], at: int) -> str:
    """With the lines that backslashes join to it."""
    if not lines[at].endswith("\\"):
        return lines[at][:_LONGEST_LINE]
    joined = ""
    for text in lines[at : at + 40]:
        joined += text[:_LONGEST_LINE].removesuffix("\\") + " "
        if not text.endswith("\\"):
            break
    return joined[:_LONGEST_LINE]


def _fences(lines: list[str], marked: list[int]) -> Iterator[Fence]:
    """A fence counts wherever an agent sees one: at any indentation, and inside lists, quotes and HTML."""
    reached = 0
    for number, start in enumerate(marked):
        if start < reached or not (opening := _OPENING.fullmatch(lines[start])):
            continue
        indent, markup, is_quoted = len(opening[1]), opening[2] or opening[3], ">" in opening[1]
        margin = " \t>" if is_quoted else " \t"
        later = range(start + 1, len(lines)) if is_quoted else map(marked.__getitem__, range(number + 1, len(marked)))
        for end in later:
            bare = lines[end].strip().lstrip(margin)
            is_closed = bare.startswith(markup) and not bare.strip(markup)
            if is_closed or (is_quoted and not lines[end].lstrip().startswith(">")):
                reached = end + is_closed
                break
        else:
            end, reached = len(lines) - (not lines[-1]), len(lines)
        inside = lines[start + 1 : end]
        inside = [line[:indent].lstrip(margin) + line[indent:] for line in inside] if indent else inside
        yield Fence(start, reached, markup, lines[start][indent + len(markup) :], "\n".join([*inside, ""]))
