"""What every language's analyser takes and returns."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from ..core.capability.needs_and_findings import Import, Need
from ..core.capability.uses import Use
from .actions.tracer import Tracer
from .uses.flows import Flows

Language = Literal["python", "shell", "javascript", "typescript"]


class Script(Struct, frozen=True):
    path: str
    """Where the code stands in its skill or package. Needs are reported against it."""
    data: bytes
    siblings: frozenset[str] = frozenset()
    """Every path in the same skill or package, to tell local imports from outside ones."""


class Embedded(Struct, frozen=True):
    """Literal code that a script hands to another interpreter, such as `sh -c "…"` or `python -c "…"`.

    A literal argument list is given as the equivalent quoted shell command.
    """

    language: Language
    code: str
    line: int


class Run(Struct, frozen=True):
    """One of the skill's own files that a command runs, whatever its name suggests."""

    path: str
    language: Language | Literal["other", "itself"]
    """`other` is a language with no analyser; `itself` means that the file is started as a program."""


class CodeFacts(Struct, frozen=True):
    needs: tuple[Need, ...] = ()
    imports: tuple[Import, ...] = ()
    embedded: tuple[Embedded, ...] = ()
    runs: tuple[Run, ...] = ()
    uses: tuple[Use, ...] = ()
    trace: Callable[[], Flows] | None = None
    """Gives the flows from which more uses follow, for those who want them."""
    tracer: Tracer | None = None
    """Gives the actions that findings are judged from."""


NO_FACTS = CodeFacts()
