"""Finds the signatures whose signals occur together."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from ..markdown.blocks import Role
from ..matching import Signals
from .signatures import SIGNATURES, Signature
from .statements import Hit, Statement

_NEEDS = {each: tuple(frozenset(need.split("|")) for need in each.needs.split()) for each in SIGNATURES}


@lru_cache(maxsize=4096)
def candidates(signals: Signals, role: Role) -> tuple[Signature, ...]:
    """Those that text with these signals could hold. For most text there is none, and it is not read again."""
    return tuple(
        each for each, needs in _NEEDS.items() if role in each.roles and not any(map(signals.isdisjoint, needs))
    )


def coincidences(statements: Iterable[Statement], signatures: Sequence[Signature]) -> Iterator[tuple[Hit, Statement]]:
    last_seen: dict[str, int] = {}
    for statement in statements:
        signals = statement.signals
        last_seen.update(dict.fromkeys(signals, statement.line))
        for signature in signatures if signals else ():
            missing = [need for need in _NEEDS[signature] if need.isdisjoint(signals)]
            if len(missing) == len(_NEEDS[signature]) or not signals.isdisjoint(signature.unless.split()):
                continue
            earliest = statement.line - signature.reach
            if all(signature.reach and any(last_seen.get(s, earliest - 1) >= earliest for s in n) for n in missing):
                yield Hit(signature.rule, statement.line, signature.reason, statement.text), statement
