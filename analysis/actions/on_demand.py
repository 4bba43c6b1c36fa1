"""Findings ask about few of a file's calls, functions and variables, so each is read when it is first asked about."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ..uses.flows import Flows, Key, Value


class OnDemand:
    """The first base class, before a language's flows. A subclass puts off the steps of their `run`."""

    _flows: Flows
    _value: Callable[[Any], Value]
    _define: Callable[[], None]
    run: Callable[[], Flows]

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self._unread: list[tuple[Any, ...]] = []
        self._unread_by_key = defaultdict[tuple[str, Hashable], list[int]](list)
        self.run()

    def about(self, key: Key) -> Flows:
        """Flows that are complete for this key at least."""
        for at in self._unread_by_key.get((key.kind, key.name), ()):
            self._catch_up(at)
        self._unread_by_key.pop((key.kind, key.name), None)
        return self._flows

    def whole(self) -> Flows:
        for at, _ in enumerate(self._unread):  # grows
            self._catch_up(at)
        return self._flows

    def value(self, node: Any) -> Value:
        value = self._value(node)
        self._define()
        return value

    def _put_off(self, kind: str, known_as: Iterable[Hashable], *step: Any) -> None:
        """Until `about` is asked for one of these names, or for `whole`.

        `step` is a method and its arguments. A bound one would make a cycle, which keeps the syntax tree alive.
        """
        for name in known_as:
            self._unread_by_key[kind, name].append(len(self._unread))
        self._unread.append(step)

    def _catch_up(self, at: int) -> None:
        if step := self._unread[at]:
            step[0](self, *step[1:])
            self._unread[at] = ()
            self._define()
