"""The form of the tables that say what each well-known callable does."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

Kind = Literal[
    "plain", "read", "write", "read-tree", "write-tree", "glob", "open", "url", "host", "listen", "command", "program",
    "env", "expand", "code", "yaml", "sql", "database", "model", "import",
]  # fmt: skip
SUBJECT = -1
"""As a position: the object whose method is called."""


class Effect(NamedTuple):
    """One thing that a call does, and the argument that says to what."""

    kind: Kind
    at: int | None = None
    keyword: str = ""
    default: str = ""
    """What stands in for a missing argument; for `plain`, the capability."""


Rule = tuple[Effect, ...]


def plain(*capabilities: str) -> Rule:
    return tuple(Effect("plain", default=capability) for capability in capabilities)


def on(kind: Kind, at: int | None = None, keyword: str = "", default: str = "") -> Rule:
    return (Effect(kind, at, keyword, default),)


def names(patterns: str) -> Iterator[str]:
    """Expands space-separated names with shell-style braces: `os.{remove,unlink}`."""
    for pattern in patterns.split():
        head, brace, rest = pattern.partition("{")
        if not brace:
            yield pattern
            continue
        choices, _, tail = rest.partition("}")
        for choice in choices.split(","):
            yield from names(head + choice + tail)


def table(rows: Mapping[str, Rule]) -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    for patterns, rule in rows.items():
        for name in names(patterns):
            rules[name] = rules.get(name, ()) + rule
    return rules
