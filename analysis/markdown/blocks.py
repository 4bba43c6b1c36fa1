"""Markdown as paragraphs, examples and hidden comments, each with what introduces it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from ...core.base.errors import Indeterminate
from ..matching import Pattern
from .structure import Fence, Markdown

Role = Literal["prose", "comment", "example", "script", "automatic"]
"""A `comment` is hidden when the page is rendered. `automatic` code is run by the agent's host, unasked."""

LONGEST_LEAD = 300
_MOST_SPLITS = 16
KEY = Pattern(
    r"""^[\s{"'-]*(?:(?:export|const|let|var|readonly) +)*([\w.-]+)["']?(?:: [\w\[\], ]+)? *[:=](?:$|[\s\[({])"""
)
_HIDING_MARKUP = Pattern(
    r"""(?i)display: *none|font-size: *0(?:px)?[;"']|visibility: *hidden|<\w+ hidden|(?m:^\[[^\]\n]*\]: *(?:#|<>) )"""
)


class Block(Struct, frozen=True, gc=False):
    """A file that is not Markdown is one block."""

    text: str
    line: int
    role: Role
    heading: str = ""
    lead: str = ""
    """The sentence that introduces it."""
    around: str = ""
    """For an entry of the frontmatter, the whole file."""
    name: str = ""
    """For a file of data, its name without the ending."""

    @property
    def is_prose(self) -> bool:
        return self.role in ("prose", "comment")


def markdown_blocks(markdown: Markdown) -> Iterator[Block]:
    """An unclosed comment runs to the end of the file, over any fence, as it does for a reader."""
    lines, bare = markdown.lines, list(map(str.strip, markdown.lines))
    fences, count = {fence.start: fence for fence in markdown.fences}, len(lines)
    at, heading, lead, list_lead = bare.index("---", 1) if bare[0] == "---" and "---" in bare[1:] else 0, "", "", ""
    starts = [n for n in range(1, at) if n == 1 or bare[n].startswith("- ") or KEY.occurs(lines[n])]
    yield from (Block("\n".join(lines[a:b]), a + 1, "prose", around=markdown.text) for a, b in pairwise([*starts, at]))
    fences, splits = _from(at, 0, fences, lines), 0
    while at < count:
        start, line = at, bare[at]
        at += 1
        if not line or line == "---":
            continue
        if start in fences:
            yield Block(fences[start].content.removesuffix("\n"), start + 2, "example", heading, lead)
            at, lead, list_lead = fences[start].end, "", ""
            continue
        if "<!--" in line and "`<!--" not in line:
            while at < count and "-->" not in lines[at - 1]:
                at += 1
            visible, _, rest = "\n".join(lines[start:at]).partition("<!--")
            hidden, _, after = rest.rpartition("-->") if "-->" in rest else (rest, "", "")
            yield Block(f"{visible} {after}", start + 1, "prose", heading, lead)
            yield Block(hidden, start + 1, "comment")
            fences, before = _from(at, start, fences, lines), fences
            if (splits := splits + (fences is not before)) > _MOST_SPLITS:
                raise Indeterminate(f"More than {_MOST_SPLITS} HTML comments leave a code fence open; close them.")
            continue
        if line[0] == "#":
            heading, lead = line[:LONGEST_LEAD], ""
        else:
            while at < count and (more := bare[at]) and more[0] != "#" and more != "---" and at not in fences:
                if "<!--" in more:
                    break
                at += 1
        paragraph = "\n".join(lines[start:at])
        hides = ("<" in paragraph or "]:" in paragraph) and _HIDING_MARKUP.occurs(paragraph)
        is_item = list_lead and is_marker(line.partition(" ")[0])  # blank lines may part the items of one list
        yield Block(paragraph, start + 1, "comment" if hides else "prose", heading, list_lead if is_item else lead)
        lead = paragraph[-LONGEST_LEAD:]
        list_lead = lead if lead[-1] == ":" else list_lead if is_item else ""


def _from(at: int, start: int, fences: dict[int, Fence], lines: list[str]) -> dict[int, Fence]:
    """The fences after a comment or frontmatter. One left open in there would swap code and prose in the rest."""
    if not any(fences[n].end > at for n in range(start, at) if n in fences):
        return fences
    return {fence.start: fence for fence in Markdown("\n" * at + "\n".join(lines[at:])).fences}


def is_marker(word: str) -> bool:
    """Whether it begins an item of a list."""
    return word in ("-", "*", "+") or word.rstrip(".)").isdigit()
