"""Origins from the flows that uses are found in, through the scripts of one skill that import each other."""

import posixpath
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from ..uses.flows import Flows, Key, Value
from ..uses.targets import DECODED, FAR
from .model import NOTHING, Origin, Origins, bounded, in_place_of, literal, merged, one, picked, stored
from .on_demand import OnDemand
from .tracer import Place, Trace, Tracer

_MOST_FOLLOWED = 4096


class FlowTracer(Tracer):
    """A node is one of the syntax tree, or a `Key` of the flows."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self.path = path
        self._scripts: Sequence[Tracer] = ()
        self._parameters: list[tuple[FlowTracer, tuple[Key, ...]]] = []
        """An `argument` origin is a number in this list."""

    @property
    @abstractmethod
    def _marked(self) -> OnDemand:
        """Made only if uses or actions ask, and shared by both."""

    def flows(self) -> Flows:
        return self._marked.whole()

    def about(self, key: Key) -> Flows:
        return self._marked.about(key)

    @abstractmethod
    def step(self, node: Any) -> Trace:
        """Of a value that the language marked, as its origins depend on what the code does there."""

    @abstractmethod
    def imports(self) -> Iterable[str]:
        """Each word in the names of the modules that it loads."""

    def meet(self, scripts: Sequence[Tracer]) -> None:
        super().meet(scripts)
        self._scripts = scripts
        if isinstance(scripts[0], FlowTracer):
            self._parameters = scripts[0]._parameters

    def forget(self) -> None:
        super().forget()
        self._scripts, self._parameters = (), []
        self.__dict__.pop("linked", None)

    @cached_property
    def _imported(self) -> frozenset[str]:
        return frozenset(self.imports())

    @cached_property
    def _names(self) -> list[str]:
        return posixpath.splitext(self.path)[0].split("/")[-2:]

    @cached_property
    def linked(self) -> list[Any]:
        """Those that it imports or that import it. Flows go by a function's name, which strangers may share."""
        others = (each for each in self._scripts if each is not self and isinstance(each, FlowTracer))
        return [
            other
            for other in others
            if not (self._imported.isdisjoint(other._names) and other._imported.isdisjoint(self._names))
        ]

    def holders(self, key: Key) -> list["FlowTracer"]:
        if key.kind == "argument":
            return [each for each in (self, *self.linked) if key in each.about(key).arguments]
        own = [self] if self.about(key).values.get(key) else []
        if not isinstance(key.name, str) or (own and key.kind == "result"):
            return own
        return own + [each for each in self.linked if each.about(key).values.get(key)]

    def trace(self, node: Any) -> Trace:
        if not isinstance(node, Key):
            return (yield from self.read(self._marked.value(node)))
        if node.kind == "argument":  # whatever the call, as a method of an object of unknown type may be this one
            values = [replace(value, distance=0) for _, value in self.about(node).arguments[node]]
        else:
            values = self.about(node).values.get(node, [])
        return (yield from self.read(Value(below=tuple(values))))

    def read(self, value: Value) -> Trace:
        if value.step is not None:
            return (yield from self.step(value.step))
        found = set(one("unscrambled") if DECODED in value.names else NOTHING).union(*map(literal, value.texts))
        if value.keys and value.keys[0].kind == "argument":
            found.add(Origin("argument", str(len(self._parameters))))
            self._parameters.append((self, value.keys))
        elif value.keys:
            found |= yield [Place(holder, key) for key in value.keys for holder in self.holders(key)]
        for inner in value.below:
            found.update((yield from self.read(inner)) if inner.distance < FAR else ())
        held = picked(frozenset(found), value.picks) if value.picks else frozenset(found)
        return stored(held, (value.field,)) if value.field else held

    def parameter(self, origin: Origin) -> tuple[Key, ...]:
        return self._parameters[int(origin.what)][1] if origin.kind == "argument" else ()

    def reaching(self, *nodes: Any) -> Origins:
        """Their origins, with what any call passes for each argument."""
        pending = sorted(self.origins(*nodes))
        found = set(pending)
        for link in pending:
            if link.kind == "argument" and len(found) < _MOST_FOLLOWED:
                more = in_place_of(link, self.origins(*self._passed(link))) - found
                found |= more
                pending += sorted(more)
        return bounded(merged(replace(each, what="") if each.kind == "argument" else each for each in found))

    def _passed(self, link: Origin) -> Iterator[Place]:
        tracer, keys = self._parameters[int(link.what)]
        return (Place(caller, key) for key in keys for caller in tracer.holders(key))
