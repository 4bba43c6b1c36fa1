"""Gathers the uses of one skill's files."""

import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ...core.base.codec import sha256
from ...core.capability.needs_and_findings import Import, Need
from ...core.capability.uses import Use
from ...core.declaration.tree import Files
from ..shell.words import COMPUTED
from .flows import Flows, uses_of
from .targets import DECODED, is_indirect, literal_uses, unread_file

PLACEHOLDER = re.compile(r"<[\w -]{1,60}>|\{[\w-]{1,60}\}")
_OUTSIDE = re.compile(r'"?(?:~|\.\.|/(?!tmp/|path/)|\.(?!/)\w+/|\.\w*(?:rc|profile))')
"""Paths in the home folder, the system's, or the project's hidden ones."""
_UNREAD = ("code.native", "code.opaque")


class SkillUses:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._uses: list[Use] = []
        self._scripts: list[Flows] = []
        self._fragments: list[tuple[Flows, Callable[[Use], Use]]] = []
        self._passages: dict[tuple[str, int], str] = {}

    def add(self, uses: Iterable[Use], flows: Flows | None, place: Callable[[Use], Use], *, whole_file: bool) -> None:
        """Scripts may call each other. An example or a piece of embedded code stands alone."""
        self._uses += map(place, uses)
        if flows and whole_file:
            self._scripts.append(flows)
        elif flows:
            self._fragments.append((flows, place))

    def unread_passage(self, path: str, line: int, code: str) -> None:
        """So that an edit to the prose around it is no change to unread code."""
        self._passages[path, line] = code

    def finish(self, needs: list[Need], imports: list[Import]) -> tuple[Use, ...]:
        """The first for each target and file, since a feature may leave a file out."""
        # A package may connect to any address that the skill hands it.
        connects = bool(imports) or any(need.capability.name == "net.egress" for need in needs)
        found = [*self._uses, *literal_uses(need for need in needs if need.capability.name not in _UNREAD)]
        found += uses_of(self._scripts, connects=connects)
        found += [place(use) for flows, place in self._fragments for use in uses_of([flows], connects=connects)]
        self._fragments.clear()  # each `place` refers back to the analysis, which refers to this
        found += [self._unread(need) for need in needs if need.capability.name in _UNREAD and need.file in self._files]
        first: dict[object, Use] = {}
        for use in sorted(
            map(_without_placeholders, found), key=lambda use: (is_indirect(use), use.file, use.line, use)
        ):
            if use.capability.name != "code.opaque" or use.unread:
                first.setdefault((use.identity, use.file, use.unread), use)
        return tuple(sorted(first.values()))

    def _unread(self, need: Need) -> Use:
        passage = self._passages.get((need.file, need.line))
        data = self._files[need.file].data if passage is None else passage.encode(errors="replace")
        return replace(unread_file(need.capability, need.file, sha256(data)), line=need.line, source=need.source)


def _without_placeholders(use: Use) -> Use:
    """The reader fills a placeholder in, and an example's file names stand for the reader's own."""
    scope = use.capability.scope
    is_example = use.file.lower().endswith(".md") and use.capability.name in ("fs.read", "fs.write")
    if is_example and DECODED not in use.parts and not any(map(_OUTSIDE.match, (scope, *use.parts))):
        return replace(use, capability=use.capability.unscoped(), origin="given", parts=())
    if use.origin == "literal" and (COMPUTED in scope or PLACEHOLDER.search(scope)):
        return replace(use, capability=use.capability.unscoped(), origin="given")
    return use
