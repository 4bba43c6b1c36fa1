"""The operator's policy, and the file that it is written in. It can only narrow what the rule admits.

A new key is a field of `Rules`, a line of `_KEYS`, and a check in `policy_checks.CHECKS`.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal, TypeVar

from msgspec import Struct

from .capabilities import Capability
from .closure import EVIDENCE_CLASSES, Evidence
from .errors import BadInput, LimitExceeded, suggestion
from .names import member_id, namespace_name, split_ref
from .policy_licenses import license_entry
from .text import counted, excerpt
from .toml import Table
from .versions import constraint, satisfies

Word = TypeVar("Word", bound=str)
Reviewers = Literal["owners", "admins"]

POLICY_FILE = "policy.toml"
LARGEST_POLICY = 256 * 1024
_REVIEWERS: tuple[Reviewers, ...] = ("owners", "admins")
_UNITS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_DURATION = re.compile(r"([0-9]{1,9}) ?([a-z]+)")
_PACKAGE = re.compile(r"(\w*:?\s*@?(?:[^\s@<>=!^~]|~(?![=0-9]))*)\s*@?(.*)", re.DOTALL)


class Packages(Struct, frozen=True):
    """A member, in every version or in a range."""

    member: str
    range: str = ""

    def __str__(self) -> str:
        return f"{self.member} {self.range}".strip()

    def holds(self, ref: str) -> bool:
        member, version = split_ref(ref)
        # A SemVer range passes over pre-releases, and one must not slip through a denial that way.
        versions = {version, version.partition("-")[0]}
        return member == self.member and (not self.range or any(satisfies(member, v, self.range) for v in versions))


class Rules(Struct, frozen=True):
    """What holds for the whole registry, or in addition for one namespace."""

    deny: tuple[Capability, ...] = ()
    ceiling: tuple[Capability, ...] | None = None
    deny_packages: tuple[Packages, ...] = ()
    deny_licenses: tuple[str, ...] = ()
    min_release_age: int = 0
    any_release_age: tuple[Packages, ...] = ()
    min_evidence: Evidence = "named"
    ban_closure_wide_capabilities: bool = False
    review_first_version: bool = False
    review_widened: bool = False
    reviewers: Reviewers = "owners"


class Policy(Struct, frozen=True):
    everywhere: Rules = Rules()
    namespaces: dict[str, Rules] = {}

    def of(self, namespace: str) -> tuple[Rules, ...]:
        own = self.namespaces.get(namespace)
        return (self.everywhere, own) if own else (self.everywhere,)


def duration(text: str) -> int:
    """Seconds, from `7d` or `7 days`."""
    if found := _DURATION.fullmatch(text.strip().lower()):
        for unit, seconds in _UNITS.items():
            if found[2] in (unit[0], unit, f"{unit}s"):
                return int(found[1]) * seconds
    raise BadInput(f'"{excerpt(text)}" is not a duration: write it like "90m", "12h", "7d" or "2w".')


def spoken(seconds: int) -> str:
    unit = next(unit for unit, size in _UNITS.items() if unit != "week" and seconds % size == 0)
    return counted(seconds // _UNITS[unit], unit)


def _packages(text: str) -> Packages:
    found = _PACKAGE.fullmatch(text.strip())
    assert found is not None
    member, wanted = member_id(found[1]), found[2].strip()
    return Packages(member, constraint(member, wanted) if wanted not in ("", "*") else "")


def _one_of(choices: tuple[Word, ...], what: str) -> Callable[[str], Word]:
    def parse(text: str) -> Word:
        if found := next((choice for choice in choices if choice == text.strip().lower()), None):
            return found
        raise BadInput(f'"{excerpt(text)}" is not {what}; {suggestion(text, choices)}')

    return parse


def _list(parse: Callable[[str], object]) -> Callable[[Table, str], object]:
    return lambda table, key: table.strings(key, parse)


def _text(parse: Callable[[str], object]) -> Callable[[Table, str], object]:
    return lambda table, key: table.required(key, parse)


def _flag(table: Table, key: str) -> bool:
    return table.flag(key, default=False)


_KEYS: dict[str, Callable[[Table, str], Any]] = {
    "deny": _list(Capability),
    "ceiling": _list(Capability),
    "deny-packages": _list(_packages),
    "deny-licenses": _list(license_entry),
    "min-release-age": _text(duration),
    "any-release-age": _list(_packages),
    "min-evidence": _text(_one_of(EVIDENCE_CLASSES, "an evidence class")),
    "ban-closure-wide-capabilities": _flag,
    "review-first-version": _flag,
    "review-widened": _flag,
    "reviewers": _text(_one_of(_REVIEWERS, "a kind of reviewer")),
}


@lru_cache(maxsize=8)
def parse_policy(text: str, file: str = POLICY_FILE) -> Policy:
    if len(text) > LARGEST_POLICY:
        raise LimitExceeded(f"{file} is larger than the {LARGEST_POLICY // 1024} KiB that a policy may be.")
    top = Table.parse(text, file)
    top.check_format(1)
    top.only("format", "namespaces", *_KEYS)
    spaces, own = top.table("namespaces"), {}
    for name, written in spaces.keys(namespace_name).items():
        (table := spaces.table(written)).only(*_KEYS)
        own[name] = _rules(table)
    return Policy(_rules(top), own)


def _rules(table: Table) -> Rules:
    return Rules(**{key.replace("-", "_"): read(table, key) for key, read in _KEYS.items() if key in table})
