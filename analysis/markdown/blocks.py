"""Markdown as paragraphs, examples and hidden comments, each with what introduces it."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from ..matching import Pattern
from .structure import Markdown

Role = Literal["prose", "comment", "example", "script", "automatic"]
"""A `comment` is hidden when the page is rendered. `automatic` code is run by the agent's host, unasked."""

LONGEST_LEAD = 300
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
    """An unclosed fence or comment runs to the end of the file, as it does for a reader.

    A model may take any line that begins with a fence's mark for its end. So an example ends there, and what follows
    is prose, though `markdown.fences` may run on.
    """
    lines, bare = markdown.lines, list(map(str.strip, markdown.lines))
    marked, is_marked, count = markdown.marked, set(markdown.marked), len(lines)
    at, heading, lead, list_lead = bare.index("---", 1) if bare[0] == "---" and "---" in bare[1:] else 0, "", "", ""
    starts = [n for n in range(1, at) if n == 1 or bare[n].startswith("- ") or KEY.occurs(lines[n])]
    yield from (Block("\n".join(lines[a:b]), a + 1, "prose", around=markdown.text) for a, b in pairwise([*starts, at]))
    while at < count:
        start, line = at, bare[at]
        at += 1
        if not line or line == "---":
            continue
        if start in is_marked and (mark := _opening(line)):
            later = map(marked.__getitem__, range(bisect_right(marked, start), len(marked)))
            at = next((n for n in later if lines[n].lstrip(" \t>").startswith(mark)), count)
            yield Block("\n".join(lines[start + 1 : at]), start + 2, "example", heading, lead)
            at, lead, list_lead = at + 1, "", ""
            continue
        if "<!--" in line and "`<!--" not in line:
            while at < count and "-->" not in lines[at - 1]:
                at += 1
            visible, _, rest = "\n".join(lines[start:at]).partition("<!--")
            hidden, _, after = rest.rpartition("-->") if "-->" in rest else (rest, "", "")
            yield Block(f"{visible} {after}", start + 1, "prose", heading, lead)
            yield Block(hidden, start + 1, "comment")
            continue
        if line[0] == "#":
            heading, lead = line[:LONGEST_LEAD], ""
        else:
            while at < count and (more := bare[at]) and more[0] != "#" and more != "---" and at not in is_marked:
                if "<!--" in more:
                    break
                at += 1
        paragraph = "\n".join(lines[start:at])
        hides = ("<" in paragraph or "]:" in paragraph) and _HIDING_MARKUP.occurs(paragraph)
        is_item = list_lead and is_marker(line.partition(" ")[0])  # blank lines may part the items of one list
        yield Block(paragraph, start + 1, "comment" if hides else "prose", heading, list_lead if is_item else lead)
        lead = paragraph[-LONGEST_LEAD:]
        list_lead = lead if lead[-1] == ":" else list_lead if is_item else ""


def _opening(line: str) -> str:
    bare = line.lstrip("->* ")
    if not bare.startswith(("```", "~~~")) or "```" in bare.lstrip("`"):
        return ""
    return bare[: len(bare) - len(bare.lstrip(bare[0]))]


def is_marker(word: str) -> bool:
    """Whether it begins an item of a list."""
    return word in ("-", "*", "+") or word.rstrip(".)").isdigit()
