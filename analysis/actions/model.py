"""Actions, and the origins of the values that reach them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..shell.words import COMPUTED
from ..uses.flows import ANY_FIELD

Kind = Literal[
    "variable", "file", "listing", "output", "answer", "machine", "clipboard", "download", "socket",
    "decoded", "unscrambled", "encoded", "saved", "connection", "opened", "argument", "shared", "text",
]  # fmt: skip
"""`variable` is of the environment, where `*` is all of it. `listing` is the names in a folder, `output` a command's
and `answer` what the user types. `connection` and `opened` are things to write to. `argument` is a function's own, and
`shared` is a variable of another code block. `saved` marks what went through a file. `text` is a literal."""


class Origin(Struct, frozen=True, order=True, gc=False):
    kind: Kind
    what: str = ""
    encoded: bool = False
    picked: str = ""
    """Set where only a field of it is left."""
    under: tuple[str, ...] = ()
    """The fields that hold it, outermost first."""


Origins = frozenset[Origin]
Verb = Literal[
    "send", "look-up", "run", "run-text", "start", "read", "write", "print", "serialise", "embed", "attach", "share",
]  # fmt: skip
"""`run` takes what it carries for code. `run-text` is code that no parser read, and `start` a command line as it was
resolved. `attach` joins a process to a socket. `share` sets a variable that a later code block can use."""


class Action(Struct, frozen=True, gc=False):
    verb: Verb
    line: int
    targets: tuple[str, ...] = ()
    """Addresses, paths or names, with `COMPUTED` for unknown parts. `$NAME` is the path that a variable holds."""
    carries: Origins = frozenset()
    login: Origins = frozenset()
    """What a request carries in its headers."""
    text: str = ""


@dataclass(slots=True)
class Reading:
    """What the analysers made of one file."""

    actions: list[Action] = field(default_factory=list)
    parsed: list[range] = field(default_factory=list)
    """The lines that they understood."""
    started: list[tuple[str, int]] = field(default_factory=list)
    """The commands in it that the agent's host runs unasked, with their lines."""
    is_run: bool = False
    """Whether a command runs the file."""


NOTHING: Origins = frozenset()
ENVIRONMENT = Origin("variable", "*")

_MOST_ORIGINS = 64
_DEEPEST_FIELD = 3
_PLENTIFUL = ("argument", "shared", "output", "text")
_TELLING_NAME = re.compile("KEY|TOKEN|SECRET|PASS|PAT$|CREDENTIAL|MNEMONIC|SEED|_UR[LI]$|^[*]$")
_WHOLE_COMMAND = re.compile(rf"(?:^|[;&|\n])[ \t]{{0,40}}{COMPUTED}[ \t]{{0,40}}(?:$|[;&|\n])")
_CONTENTS = ("data", "body", "stdout", "stdin")


def one(kind: Kind, what: str = "") -> Origins:
    return frozenset({Origin(kind, what)})


def literal(text: str) -> Origins:
    """A short word cannot be a command, an address or a setting that matters."""
    is_telling = len(text) > 13 or (len(text) > 6 and (" " in text or "(" in text)) or "=" in text[1:]
    return one("text", text) if is_telling or "\u200b" <= text[:1] <= "\u200d" else NOTHING


def of_kind(origins: Origins, *kinds: Kind) -> list[str]:
    return sorted({origin.what for origin in origins if origin.kind in kinds})


def encoded(origins: Origins) -> Origins:
    return frozenset(replace(origin, encoded=True) for origin in origins) | one("encoded")


def picked(origins: Origins, name: str = ANY_FIELD) -> Origins:
    """What is left in one field. A piece of encoded data is a chunk of it, and a response's `body` is all of it."""
    found = set()
    for origin in origins:
        if origin.under:
            if origin.under[0] in (name, ANY_FIELD) or name == ANY_FIELD:
                found.add(replace(origin, under=origin.under[1:]))
        elif origin.encoded or origin.picked or origin.kind == "text":
            found.add(origin)
        elif origin == ENVIRONMENT and name != ANY_FIELD:
            found.add(Origin("variable", name))
        elif origin.kind == "argument":
            found.add(replace(origin, picked=name))
        else:
            found.add(origin if name in _CONTENTS else replace(origin, picked=ANY_FIELD))
    return frozenset(found)


def stored(origins: Origins, fields: tuple[str, ...]) -> Origins:
    return frozenset(replace(origin, under=(*fields, *origin.under)[:_DEEPEST_FIELD]) for origin in origins)


def merged(origins: Iterable[Origin]) -> Origins:
    """With no more regard for fields, as when an object is turned into text."""
    return frozenset(replace(origin, under=()) if origin.under else origin for origin in origins)


def in_place_of(link: Origin, origins: Origins) -> Origins:
    """What an argument, a shared variable or a file stands for, after what was done to it."""
    origins = picked(origins, link.picked) if link.picked else origins
    origins = encoded(origins) if link.encoded else origins
    return stored(origins, link.under) if link.under else origins


def is_open_command(code: str) -> bool:
    """Whether an unknown part of it is a command by itself, and not an argument."""
    return bool(_WHOLE_COMMAND.search(code))


def bounded(origins: Iterable[Origin]) -> Origins:
    """A flood of names or literals must not push a source out, so each kind keeps a share."""
    every = frozenset(origins)
    if len(every) <= _MOST_ORIGINS:
        return every
    turns: dict[str, int] = {}
    ranked = []
    for origin in sorted(every):
        is_dull = origin.kind == "variable" and not _TELLING_NAME.search(origin.what)
        group = origin.kind + origin.what[:2] if origin.kind == "variable" else origin.kind
        turn = turns[group] = turns.get(group, 0) + 1
        ranked.append((is_dull, turn * (4 if origin.kind in _PLENTIFUL else 1), origin))
    return frozenset(origin for *_, origin in sorted(ranked)[: _MOST_ORIGINS * 3 // 4])
