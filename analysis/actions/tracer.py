"""Works out origins once for each node, on demand and without recursion."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from .model import NOTHING, Action, Origin, Origins, bounded

Trace = Generator[Iterable[Any], Origins, Iterable[Origin]]
"""Yields nodes, is sent their origins, and returns its own."""


class Place(Struct, frozen=True):
    """A node of one piece of code. A trace yields one to look into another file."""

    tracer: "Tracer"
    node: Hashable


class _Frame(Struct):
    place: Place
    trace: Trace
    number: int
    earliest: int
    """The lowest number of an unfinished node that this one depends on."""
    circle: int
    wanted: Iterator[Any] = iter(())
    found: set[Origin] | None = None


class Tracer(ABC):
    """One piece of code. As in the analysers, order and conditions are ignored: a variable holds all that is ever put
    in it, and nodes that depend on each other share their origins."""

    understood: Sequence[range] = ()
    """The lines that its analyser could read."""

    def __init__(self) -> None:
        self._known: dict[Place, Origins] = {}
        self._unsettled: dict[Place, int] = {}

    @abstractmethod
    def actions(self) -> Iterator[Action]: ...

    @abstractmethod
    def trace(self, node: Any) -> Trace: ...

    def meet(self, scripts: Sequence["Tracer"]) -> None:
        """`scripts` may call each other, and this is one of them."""
        self._known, self._unsettled = scripts[0]._known, scripts[0]._unsettled

    def forget(self) -> None:
        """After a trace that was cut short, and at the end: what it remembers would keep its syntax tree alive."""
        self._known, self._unsettled = {}, {}

    def origins(self, *nodes: Hashable) -> Origins:
        places = [node if isinstance(node, Place) else Place(self, node) for node in nodes if node is not None]
        for place in places:
            if place not in self._known:
                self._follow(place)
        return bounded(NOTHING.union(*map(self._known.__getitem__, places)))

    def _follow(self, root: Place) -> None:
        known, unsettled = self._known, self._unsettled
        circle: list[Place] = []
        stack = [self._enter(root, 0)]
        while stack:
            frame = stack[-1]
            for node in frame.wanted:
                if node is None:
                    continue
                place = node if isinstance(node, Place) else Place(frame.place.tracer, node)
                if place not in known:
                    stack.append(self._enter(place, len(circle)))
                    break
                self._take(frame, place)
            else:
                try:
                    given: Any = frame.found if frame.found is None else frozenset(frame.found)
                    frame.wanted, frame.found = iter(frame.trace.send(given)), set()
                except StopIteration as result:
                    found = known[frame.place] = bounded(result.value)
                    stack.pop()
                    if frame.earliest < frame.number:
                        unsettled[frame.place] = frame.earliest
                        circle.append(frame.place)
                    else:
                        del unsettled[frame.place]
                        while len(circle) > frame.circle:
                            del unsettled[member := circle.pop()]
                            known[member] = found if known[member] <= found else bounded(known[member] | found)
                    if stack:
                        self._take(stack[-1], frame.place)

    def _enter(self, place: Place, circle: int) -> _Frame:
        number = self._unsettled[place] = len(self._known)
        self._known[place] = NOTHING
        return _Frame(place, place.tracer.trace(place.node), number, number, circle)

    def _take(self, frame: _Frame, place: Place) -> None:
        assert frame.found is not None
        frame.found |= self._known[place]
        frame.earliest = min(frame.earliest, self._unsettled.get(place, frame.earliest))
