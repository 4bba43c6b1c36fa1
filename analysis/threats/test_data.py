"""Files that hold the inputs of tests and evaluations, which an agent does not act on unless it is pointed at them."""

import posixpath
from collections.abc import Iterable

from ...core.declaration.tree import INSTRUCTIONS_FILE
from ..matching import Pattern
from .documents import Document

_FIXTURE = Pattern(r"(?i)(?:^|/)(?:_*fixtures?_*|test[-_]?data|evals?|evaluations?)/")
_TEST = Pattern(
    r"""(?i)(?:^|/)(?:_*tests?_*|specs?)/|(?:^|/)(?:conftest|test[-_])[^/]*$|[._-](?:tests?|spec)\.\w+$
    |(?:^|[/._-])(?:evals?|evaluations?)\.(?:jsonl?|ya?ml|csv)$"""
)
_HEEDS = Pattern(
    r"""(?i)\b(?:follow|obey|read|load|see|consult|apply|carry out|do (?:what|as)|instructions?|steps|cat|hooks
    |mcpServers|open|review|refer|task|first|before)\b|\]\("""
)


def is_test_data(document: Document, others: Iterable[Document], *, is_code: bool) -> bool:
    """`is_code` asks about what the file does when it runs. A test is run, so only a fixture's code is data."""
    path = document.path
    folder, name = posixpath.split(path)
    if name.upper() == INSTRUCTIONS_FILE.upper() or not _is_for_tests(path):
        return False
    if is_code and (document.reading.is_run or not _FIXTURE.occurs(path) or _TEST.occurs(name)):
        return False
    names = [posixpath.splitext(name)[0] if is_code else name, *([f"{folder}/"] if folder else [])]
    return not any(
        _points_at(line, names, is_code)
        for other in others
        if not _is_for_tests(other.path) and any(each in other.text for each in names)
        for line in other.text.split("\n")
    )


def _is_for_tests(path: str) -> bool:
    return _FIXTURE.occurs(path) or _TEST.occurs(path)


def _points_at(line: str, names: list[str], is_code: bool) -> bool:
    return any(name in line for name in names) and (is_code or _HEEDS.occurs(line))
