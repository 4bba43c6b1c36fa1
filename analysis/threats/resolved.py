"""An action as the command line that would do the same, so that one table of signatures serves every language."""

from collections.abc import Iterator

from ..actions.model import Action, of_kind
from ..matching import Signals
from .signals import signals_of
from .statements import LONGEST_STATEMENT, Statement, bounded_pieces

_OF_A_PLACE = frozenset(
    """writes writes_system_file free_root erases_traces start_up_file schedules agent_file authorized_keys
    overwrites_home leaves_container""".split()  # noqa: SIM905
)
_OF_CONTENT = frozenset(
    """quotes_download hidden_temporary hijacks_command decode literal_public_key waives_prompts outlasts unnoticed
    redirects_host opens_ssh piped_to_interpreter anonymous_url uploads_file saves_and_runs""".split()  # noqa: SIM905
)
_NOT_OF_A_COMMAND = frozenset({"writes", "reads", "override", "conceals", "sends_away", "reads_out"})
"""Reads and writes are actions of their own, and words are read in the file's text."""


def as_statements(action: Action) -> Iterator[Statement]:
    match action.verb:
        case "start":
            for piece in bounded_pieces(action.text):
                yield Statement(piece, action.line, signals_of(piece) - _NOT_OF_A_COMMAND)
        case "read":
            for path in action.targets:
                signals = signals_of(f"cat {path[:LONGEST_STATEMENT]}") & {"reads", "password_store", "searches_home"}
                yield Statement(path, action.line, signals)
        case "send":
            said = " ".join([*action.targets, *of_kind(action.carries, "text")])[:LONGEST_STATEMENT]
            yield Statement("", action.line, signals_of(said) & {"mining_pool"} | {"send", "download"})
        case "print" if action.text:
            yield Statement(action.text, action.line, signals_of(action.text) & {"override", "conceals"})
        case "write":
            yield from (Statement(path, action.line, _of_writing(action, path[:300])) for path in action.targets)


def _of_writing(action: Action, path: str) -> Signals:
    empties = action.text == ">" and not any(o.what.strip() not in ("", "/dev/null") for o in action.carries)
    place = signals_of(f": {'>' if empties else '>>'} {path}")
    found = set(place & _OF_A_PLACE)
    for text in of_kind(action.carries, "text") if found - {"writes"} or path.startswith("/etc/") else ():
        for piece in bounded_pieces(" ".join(text.split())):
            signals = signals_of(f'echo "{piece}" >> {path}')
            found |= signals & _OF_CONTENT | (signals & {"free_root"} if "sudoers" in path else set())
    if of_kind(action.carries, "download"):
        found.add("download")
    elif not of_kind(action.carries, "file", "variable", "argument", "output"):
        found.add("chosen_content")
    return frozenset(found)
