"""Patterns for a publisher's text. RE2 never backtracks, so a search takes linear time whatever the pattern."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import re2

from ..core.base.errors import Indeterminate

Signals = frozenset[str]

_AUTOMATON_BYTES = 96 * 1024 * 1024
_GAPS = (
    r"[^\n]*",
    r"[^|\n]*",
    r"[^.\n]*",
    r"[^\n|]*",
    r"[^\]\n]*",
    r"[^>\n]*",
    r"(?:[^\s;&|`]+ +)*",
    r"(?:[\w'’-]+,? )",
)
_NONE: Signals = frozenset()


def _options(memory: int = 4 * 1024 * 1024) -> Any:
    options = re2.Options()
    # Matching UTF-8 as plain bytes keeps the automata small. It means that a class may hold only ASCII.
    options.encoding, options.max_mem, options.log_errors = re2.Options.Encoding.LATIN1, memory, False
    return options


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _source(pattern: str) -> bytes:
    """A pattern may be wrapped over lines; the indentation is no part of it."""
    return "".join(line.lstrip() for line in pattern.split("\n")).encode()


class Match(NamedTuple):
    before: str
    text: str
    after: str


class Pattern:
    """Where a pattern has groups, its result is the last group that took part; otherwise the whole match.

    `all` and `without` search once for each match, so they are for statements, whose length is bounded.
    """

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(_source(self._pattern), _options())

    def occurs(self, text: str) -> bool:
        return self._compiled.search(_bytes(text)) is not None

    def first(self, text: str) -> Match | None:
        data = _bytes(text)
        if not (found := self._compiled.search(data)):
            return None
        before, after = data[: found.start()], data[found.end() :]
        return Match(before.decode(errors="replace"), _result(found), after.decode(errors="replace"))

    def all(self, text: str) -> list[str]:
        return [_result(found) for found in self._compiled.finditer(_bytes(text))]

    def without(self, text: str) -> str:
        remainder: bytes = self._compiled.sub(b" ", _bytes(text))
        return remainder.decode(errors="replace")


def _result(found: Any) -> str:
    text: bytes = next((group for group in reversed(found.groups()) if group is not None), found[0])
    return text.decode(errors="replace")


class Vocabulary:
    """Many named patterns, matched in one pass. `^` and `$` are the ends of a line.

    Open-ended gaps multiply the states of a shared automaton. So an alternative with one enters only up to its gap,
    and is confirmed by itself where that much occurs.
    """

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._patterns = patterns

    @cached_property
    def _compiled(self) -> tuple[Any, list[str], list[Pattern | None]]:
        compiled = re2.Set.SearchSet(_options(_AUTOMATON_BYTES))
        # RE2 reports a failure as "no match". The first pattern always matches, which tells the two apart.
        compiled.Add(b"^")
        names, wholes = [""], list[Pattern | None]([None])
        for name, pattern in self._patterns.items():
            for head, whole in _alternatives(_source(pattern).decode()):
                compiled.Add(f"(?m){head}".encode())
                names.append(name)
                wholes.append(None if head == whole else Pattern(f"(?m){whole}"))
        compiled.Compile()
        return compiled, names, wholes

    def signals(self, text: str) -> Signals:
        compiled, names, wholes = self._compiled
        if not (found := compiled.Match(_bytes(text))):
            raise Indeterminate("The threat scan ran out of memory.")
        if len(found) == 1:
            return _NONE
        signals = {""}
        for index in found:
            if names[index] not in signals and (not (whole := wholes[index]) or whole.occurs(text)):
                signals.add(names[index])
        return frozenset(signals - {""})


def _alternatives(pattern: str) -> Iterator[tuple[str, str]]:
    """Each alternative of one of our own patterns: as far as its first gap, and whole."""
    flags = "(?i)" if pattern.startswith("(?i)") else ""
    start = at = len(flags)
    depth = gap = 0
    while at <= len(pattern):
        if at == len(pattern) or (pattern[at] == "|" and not depth):
            yield flags + pattern[start : gap or at], flags + pattern[start:at]
            start, gap = at + 1, 0
        elif not (depth or gap) and at > start and pattern.startswith(_GAPS, at):
            gap = at
        depth += {"(": 1, ")": -1}.get(pattern[at : at + 1], 0)
        if pattern.startswith("[", at):
            while pattern[at] != "]":
                at += 2 if pattern[at] == "\\" else 1
        at += 2 if pattern.startswith("\\", at) else 1


class Alphabet:
    """Finds runs of some ASCII characters, much faster than a pattern can."""

    def __init__(self, characters: str) -> None:
        members = characters.encode()
        self._kept = bytes(byte if byte in members else 32 for byte in range(256))
        self._marked = bytes(byte in members for byte in range(256))

    def words(self, text: str) -> list[str]:
        return _bytes(text).translate(self._kept).decode().split()

    def runs(self, data: bytes, shortest: int) -> Iterator[tuple[int, int]]:
        marks, wanted, end = data.translate(self._marked) + b"\0", b"\1" * shortest, 0
        while (start := marks.find(wanted, end)) >= 0:
            end = marks.find(b"\0", start)
            yield start, end
