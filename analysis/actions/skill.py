"""Gathers the actions of one skill's files."""

from typing import NamedTuple

from msgspec.structs import replace

from ...core.base.errors import Indeterminate
from .model import Reading
from .tracer import Tracer


class Piece(NamedTuple):
    """Code, and where it stands."""

    tracer: Tracer
    reading: Reading
    line: int = 1
    is_verbatim: bool = True
    """Whether its lines are the file's own. Those of a string that is handed to an interpreter are not."""


class SkillActions:
    def __init__(self, most_bytes: int) -> None:
        """Scripts are followed together, which keeps their syntax trees. `most_bytes` of source are held at once."""
        self._scripts: dict[type, list[Piece]] = {}
        self._held, self._most = 0, most_bytes

    def add_fragment(self, piece: Piece) -> None:
        _record([piece])

    def add_script(self, piece: Piece, size: int) -> None:
        if self._held + size > self._most:
            self.finish()
        self._held += size
        self._scripts.setdefault(type(piece.tracer), []).append(piece)

    def finish(self) -> None:
        for pieces in self._scripts.values():
            _record(pieces)
        self._scripts, self._held = {}, 0


def _record(pieces: list[Piece]) -> None:
    tracers = [piece.tracer for piece in pieces]
    for tracer in tracers:
        tracer.meet(tracers)
    try:
        found = [list(tracer.actions()) for tracer in tracers]
    except RecursionError:  # code that nests past following stays unread, so patterns read it
        for tracer in tracers:
            tracer.forget()
        for piece in pieces if pieces[1:] else ():
            _record([piece])
        return
    except MemoryError:
        raise
    except Exception as error:
        raise Indeterminate(f"The threat scan failed ({type(error).__name__}), so nothing is known.") from error
    for (tracer, reading, line, is_verbatim), actions in zip(pieces, found, strict=True):
        tracer.forget()
        reading.actions += (replace(action, line=action.line + line - 1) for action in actions)
        if is_verbatim:
            reading.parsed += (range(lines.start + line - 1, lines.stop + line - 1) for lines in tracer.understood)
