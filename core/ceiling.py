"""Capabilities that an operator or a consumer refuses outright, whoever signed them."""

import re
from collections.abc import Iterator, Sequence

from .capabilities import Capability
from .closure import Resolved
from .facts import Need, Refusal
from .names import ref_label
from .rule import Rule


def overlaps(asked: Capability, need: Capability) -> bool:
    """Whether `need` can amount to `asked`. Naming no phase means every phase."""
    if need.phase and not asked.phase:
        need = Capability.of(need.name, need.scope)
    if asked.covers(need) or need.covers(asked):
        return True
    # Two patterns can share a scope although neither covers the other, so they are taken to.
    return asked.unscoped() == need.unscoped() and _is_pattern(asked) and _is_pattern(need) and not _apart(asked, need)


def _is_pattern(capability: Capability) -> bool:
    return "*" in capability.scope or capability.name in ("net.egress", "net.listen")


def _apart(one: Capability, other: Capability) -> bool:
    if one.name in ("net.egress", "net.listen"):
        hosts = [Capability.of(c.name, re.sub(r":[0-9]+$", "", c.scope)) for c in (one, other)]
        both_ports = hosts[0].scope != one.scope and hosts[1].scope != other.scope
        other_ports = both_ports and one.scope.rpartition(":")[2] != other.scope.rpartition(":")[2]
        return other_ports or not (hosts[0].covers(hosts[1]) or hosts[1].covers(hosts[0]))
    heads = sorted((c.scope.partition("*")[0].rstrip("/") for c in (one, other)), key=len)
    tails = sorted((c.scope.rpartition("*")[2].lstrip("/") for c in (one, other)), key=len)
    return not heads[1].startswith(heads[0]) or not tails[1].endswith(tails[0])


def every_need(resolved: Resolved) -> Iterator[tuple[str, Need]]:
    """Each member's ref with each of its needs, found or declared."""
    rule, closure = Rule(resolved), resolved.closure
    return ((ref, need) for ref in closure.walk(closure.top) for need in rule.needs(ref, under=closure.top))


def denied(resolved: Resolved, deny: Sequence[Capability], by: str) -> list[Refusal]:
    """One refusal for each member and denied capability. `by` names who denies it."""
    found: dict[tuple[str, Capability], Refusal] = {}
    for ref, need in every_need(resolved) if deny else ():
        for capability in deny:
            if overlaps(capability, need.capability):
                message = (
                    f"{ref_label(ref)} needs {need.capability} ({need.file}:{need.line}), and {by} denies {capability}."
                )
                found.setdefault((ref, capability), Refusal("denied-capability", ref, message))
    return list(found.values())
