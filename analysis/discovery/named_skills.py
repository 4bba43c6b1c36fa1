"""Skills that the instructions tell the agent to use by name. One that they only point to is no dependency."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ..markdown.structure import Line
from ..matching import Pattern
from .documents import Document

_NAME = r"(?P<name>[a-z0-9][a-z0-9_-]{0,63})"
_PLUGIN = r"[/$]?(?:(?P<plugin>[a-z0-9][a-z0-9_-]{0,63}):)"
_AFTER_PLUGIN = re.compile(r":[*`\[]{0,4}[a-z0-9]")
_MARKUP = re.compile(r"[*`\[\]]|(?<=\])\([^)\s]*\)")
_QUOTED = re.compile(r"`[^`]* [^`]*`")
_REQUIRED = re.compile(
    r"\b(?:(?:required|mandatory|prerequisite)[ -](?:sub-?)?(?:skills?|background)|depends on skills?)\b:?",
    re.IGNORECASE,
)
_REQUIRES_ANY = Pattern(f"(?i){_REQUIRED.pattern}")
_LISTED = re.compile(rf"(?<![\w/.:-]){_PLUGIN}?{_NAME}(?![\w/:-]|\.\w)")
_ORDER = re.compile(
    r"(?:^\W*(?:\d+[.)] )?|[.:;—–] |\b(?:must|always|first|then|and),? )"
    r"(?i:(?:use|invoke|load|run|call|activate|requires) (?:the )?(?P<before>skill )?)"
    rf"{_PLUGIN}?{_NAME}(?P<after> (?:sub-?)?skill\b)?"
)
_HEDGED = re.compile(
    r"\b(?:if|unless|instead|optional(?:ly)?|consider|may|might|otherwise|rather|never|do not|don't)\b"
    r"|skill,? or\b|→|->|^\W*for\b",
    re.IGNORECASE,
)
_ELSEWHERE = re.compile(r"related|see also|\bnot\b|other skills|alternativ|optional|example|rout", re.IGNORECASE)


class NamedSkill(Struct, frozen=True):
    plugin: str
    """The `superpowers` of `superpowers:writing-plans`, or ""."""
    name: str
    file: str
    line: int


def read_named_skills(documents: Iterable[Document]) -> Iterator[NamedSkill]:
    """Candidates only: a name counts if the collection holds a skill called that."""
    for document in documents:
        is_main = "/" not in document.path and document.path.lower() == "skill.md"
        may_require = is_main or (document.linked and _REQUIRES_ANY.occurs(document.markdown.text))
        for line in document.markdown.lines_where(_may_name) if may_require else ():
            for found in _in_line(line, orders=is_main) if line.fence is None else ():
                yield NamedSkill(found["plugin"] or "", found["name"], document.path, line.number)


def _may_name(text: str) -> bool:
    lower = text.lower()
    return "skill" in lower or "background" in lower or bool(_AFTER_PLUGIN.search(text))


def _in_line(line: Line, *, orders: bool) -> Iterator[re.Match[str]]:
    # A whole sentence in backticks is being quoted, unless it is all that the line says.
    unquoted = _QUOTED.sub("", line.text)
    text = _MARKUP.sub("", unquoted if any(map(str.isalpha, unquoted)) else line.text)
    if marker := _REQUIRED.search(text):
        rest = re.split(r"\. | - | — ", text[marker.end() :], maxsplit=1)[0]
        listed = list(_LISTED.finditer(rest))
        # Among other words, only one that is spelled as a skill's name is one.
        marked = [found for found in listed if found["plugin"] or "-" in found["name"]]
        yield from marked or [found for found in listed if len(listed) <= 4]
    elif orders and not _ELSEWHERE.search(line.headings) and not text.lstrip().startswith(("|", "description:")):
        for sentence in re.split(r"(?<=[a-z]\.) ", text):
            for found in _ORDER.finditer(sentence) if not _HEDGED.search(sentence) else ():
                if found["plugin"] or found["before"] or found["after"]:
                    yield found
