"""Follows each target back to the constants that it is made from, through all the files of one skill or package.

    def save(path, text): open(path, "w")      a sink, whose target is given
    save("~/.bashrc", line)                    so this line has the literal use fs.write:~/.bashrc
    save(b64decode(NAME), line)                and this one a built use, from decoding and NAME's constant

Order and branches are ignored, and functions go by their names, so two that share a name share their callers. Followed
far enough, nearly every constant of a library would then reach every target. So each step that is only a guess adds
distance, and `targets.py` asks more of a constant the farther it has come.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from ...core.capability.capabilities import Capability
from ...core.capability.uses import Origin, Use
from .targets import DECODED, FAR, INPUT, NETWORK, PIECE, WHOLE, Trail, address_in, chosen

Slot = int | str
"""An argument's position or keyword. `*` is one that may land anywhere."""
ANY_FIELD = "*"
_MOST_RELAYS = 32
_MOST_HOPS = {WHOLE: 8, PIECE: 4, INPUT: 2, FAR: 1}
"""Through results and attributes, by distance. Without a bound, each target would lead through the whole package."""
_MOST_STEPS = 3_000_000
"""After so many, callers share their trails: a constant then counts at the first call that it reaches a capability
through, and not at each. Otherwise code as tangled as a renderer's is walked again for every call in it."""


class Key(Struct, frozen=True, gc=False):
    """Something that holds values."""

    kind: Literal["variable", "attribute", "export", "result", "argument"]
    name: Hashable
    slot: Slot = ""
    """For an argument. `*args` and `**kwargs` stand for all that come by position and by keyword."""


class Value(Struct, frozen=True, gc=False):
    """One expression."""

    texts: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """Decoding, and other origins that are the code's own choice."""
    keys: tuple[Key, ...] = ()
    below: tuple["Value", ...] = ()
    distance: int = WHOLE
    """How all of those bear on it."""
    picks: str = ""
    """The field that it takes from them."""
    field: str = ""
    """Set when it is one field of an object, and counts only where that field is picked."""
    step: object = None
    """For `analysis/actions/`, where the code does something to a value that matters to findings alone."""


NOTHING = Value()


def joined(values: Iterable[Value], distance: int = WHOLE, picks: str = "", field: str = "") -> Value:
    below = tuple([value for value in values if value is not NOTHING])
    if len(below) == 1 and not (distance or picks or field):
        return below[0]
    return Value(below=below, distance=distance, picks=picks, field=field) if below else NOTHING


@dataclass
class Flows:
    """What one file contributes. Each number is a position in it."""

    file: str
    locate: Callable[[int], tuple[int, str]]
    """The line and the source at a position."""
    sinks: list[tuple[Capability, int, Value]] = field(default_factory=list)
    relays: list[tuple[Capability, Value]] = field(default_factory=list)
    """Sinks whose literal target is known, and may be written in a call of the function around them."""
    values: dict[Key, list[Value]] = field(default_factory=lambda: defaultdict(list))
    arguments: dict[Key, list[tuple[int, Value]]] = field(default_factory=lambda: defaultdict(list))
    addresses: list[tuple[int, Value]] = field(default_factory=list)
    """What is handed to code that may connect to it. Only a URL as it stands, or something decoded, counts."""
    address_parameters: list[Key] = field(default_factory=list)
    """Parameters that are named as addresses. A client's path from there to its socket is too long to follow."""
    functions: set[str] = field(default_factory=set)
    """The names that it defines. Where another file defines one too, a call that goes by the name alone is a guess."""

    def passes(self, function: Hashable, slot: Slot, at: int, value: Value) -> None:
        if value is not NOTHING:
            self.arguments[Key("argument", function, slot)].append((at, value))
            rest = "*args" if isinstance(slot, int) else "**kwargs"
            self.arguments[Key("argument", function, rest)].append((at, value))


def uses_of(files: Iterable[Flows], *, connects: bool) -> list[Use]:
    """`connects` says that the member needs the network, so an address that it hands on is one that it may use."""
    return sorted(set(_Linker(list(files)).uses(connects)))


class _Way(NamedTuple):
    """How a value reaches a target."""

    distance: int = WHOLE
    field: str = ""


_Parameters = dict[tuple[Key, _Way], None]
"""In the order found, so that every run shares trails alike."""


class _Linker:
    def __init__(self, files: list[Flows]) -> None:
        self._files = files
        self._values: dict[Key, list[Value]] = defaultdict(list)
        self._arguments: dict[Key, list[tuple[Flows, int, Value]]] = defaultdict(list)
        definitions = Counter[Hashable](name for flows in files for name in flows.functions)
        for flows in files:
            for key, values in flows.values.items():
                self._values[key] += values
            for key, passed in flows.arguments.items():
                distance = FAR if definitions[key.name] > 1 else WHOLE
                self._arguments[key] += [(flows, at, joined([value], distance)) for at, value in passed]
        self._trails: dict[tuple[int, _Way], tuple[Trail, _Parameters]] = {}
        self._steps = 0

    def uses(self, connects: bool) -> Iterator[Use]:
        pending: list[tuple[Capability, Key, _Way]] = []
        for flows in self._files:
            for capability, at, value in flows.sinks:
                trail, parameters = self._trail(value, _Way(PIECE if capability.scope else WHOLE))
                yield from _found(capability, trail, flows, at) or [_use(capability, flows, at)]
                pending += [(capability, *parameter) for parameter in parameters]
            for capability, value in flows.relays:
                yield from self._callers(capability, value)
            if connects:
                yield from self._addresses(flows)
                pending += [(NETWORK, key, _Way(INPUT)) for key in flows.address_parameters]
        seen, followed = set(pending), defaultdict[Capability, set[Hashable]](set)
        for capability, key, way in (pending := list(dict.fromkeys(pending))):
            for flows, at, value in self._arguments.get(key, ()):
                shares = self._steps > _MOST_STEPS
                trail, parameters = (
                    self._follow(value, way, followed[capability]) if shares else self._trail(value, way)
                )
                yield from _found(capability, trail, flows, at) if trail.texts or trail.names else ()
                further = [each for parameter in parameters if (each := (capability, *parameter)) not in seen]
                pending += further
                seen.update(further)

    def _callers(self, literal: Capability, value: Value) -> Iterator[Use]:
        """So that the evidence is the line that a release added, and not the old helper that it calls."""
        seen = set(pending := list(self._trail(value, _Way())[1]))
        for key, way in pending:
            for flows, at, passed in self._arguments.get(key, ()):
                trail, parameters = self._trail(passed, way)
                if trail.texts and literal in chosen(literal.unscoped(), trail)[0]:
                    yield _use(literal, flows, at)
                if len(seen) < _MOST_RELAYS:
                    pending += [parameter for parameter in parameters if parameter not in seen]
                    seen.update(parameters)

    def _addresses(self, flows: Flows) -> Iterator[Use]:
        for at, value in flows.addresses:
            yield from (_use(found, flows, at) for found in map(address_in, value.texts) if found)
            if not value.texts and DECODED in (trail := self._trail(value, _Way())[0]).names and trail.texts:
                yield from _found(NETWORK, trail, flows, at)

    def _trail(self, start: Value, first: _Way) -> tuple[Trail, _Parameters]:
        if (id(start), first) not in self._trails:
            self._trails[id(start), first] = self._follow(start, first)
        return self._trails[id(start), first]

    def _follow(self, start: Value, first: _Way, shared: set[Hashable] | None = None) -> tuple[Trail, _Parameters]:
        """What reaches a target through `start`, up to the parameters of the functions around it.

        It leaves out what the earlier trails with this `shared` have been through, and tells no fields apart.
        """
        trail, parameters = Trail({}, set()), _Parameters()
        pending, seen = [(start, first, False, 0)], set() if shared is None else shared
        for value, way, in_result, hops in pending:
            if not (onward := _onward(value, way)):
                continue
            if shared is not None and onward.field:
                onward = _Way(onward.distance, ANY_FIELD)
            if value.texts or value.names:
                trail.add(value.texts, value.names, onward.distance)
            for inner in value.below:
                pending.append((inner, onward, in_result, hops))
            for key in value.keys:
                # A function's result is made from the arguments of this one call, which the call's value holds.
                inside = key.kind == "result" or (in_result and key.kind == "variable")
                if key.kind == "argument":
                    parameters.update({} if in_result else {(key, onward): None})
                    continue
                further = hops + (key.kind in ("result", "attribute"))
                # Another trail may have come here with fewer hops left.
                state = key, onward, inside, shared is not None and further
                if further <= _MOST_HOPS[onward.distance] and state not in seen:
                    seen.add(state)
                    pending += [(other, onward, inside, further) for other in self._values.get(key, ())]
                    if key.kind == "export" and key not in self._values and onward.distance < INPUT:
                        trail.names.add(str(key.name))
        self._steps += len(pending)
        return trail, parameters


def _onward(value: Value, way: _Way) -> _Way | None:
    """None for a field that nothing picks."""
    if value.field and not (way.field and (way.field == value.field or ANY_FIELD in (way.field, value.field))):
        return None
    distance = FAR if way.distance == value.distance == INPUT else max(way.distance, value.distance)
    if DECODED in value.names and any(inner.texts for inner in (value, *value.below)):
        distance = PIECE  # a constant that is decoded counts from anywhere
    picked = value.picks or ("" if value.field else way.field)
    return way if (distance, picked) == way else _Way(distance, picked)


def _found(capability: Capability, trail: Trail, flows: Flows, at: int) -> list[Use]:
    literals, parts = chosen(capability, trail)
    built = [_use(capability, flows, at, parts)] if parts else []
    return [*(_use(literal, flows, at) for literal in literals), *built]


def _use(capability: Capability, flows: Flows, at: int, parts: tuple[str, ...] = ()) -> Use:
    origin: Origin = "built" if parts else "literal" if capability.scope else "given"
    return Use(capability, origin, flows.file, *flows.locate(at), parts)
