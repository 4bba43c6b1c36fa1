"""Looks dotted names up in the tables of rules."""

from functools import lru_cache

from . import rules_clients, rules_stdlib
from .rules import Rule
from .rules_stdlib import SENSITIVE_MODULES
from .values import ANY_MODULE

RULES = rules_stdlib.RULES | rules_clients.RULES
_SPELLINGS = rules_stdlib.SPELLINGS | rules_clients.SPELLINGS
_FAMILIES = tuple(name.removesuffix("*") for name in RULES if name.endswith(".*"))
_GATEWAYS = ("sys.modules", "pathlib.Path()", "builtins.getattr", "builtins.vars", ANY_MODULE)
_LEADS = frozenset(
    name[:end]
    for name in (*RULES, *_SPELLINGS, *_GATEWAYS)
    for end in range(1, len(name) + 1)
    if name[end : end + 1] in ("", ".", "(")
)
_REEXPORTED = frozenset((*SENSITIVE_MODULES, "sys", "io", "urllib", "requests", "tempfile", "pathlib"))


@lru_cache(maxsize=4096)
def rule_for(name: str) -> Rule:
    if rule := RULES.get(name):
        return rule
    if name.startswith(_FAMILIES):
        return next(RULES[f"{family}*"] for family in _FAMILIES if name.startswith(family))
    return ()


def leads_to_rule(name: str) -> bool:
    return name in _LEADS


@lru_cache(maxsize=65536)
def member(owner: str, attribute: str) -> tuple[str, ...]:
    """The names that `owner.attribute` may have in the tables. An empty `owner` makes it a top-level module."""
    name = f"{owner}.{attribute}" if owner else attribute
    if name in _SPELLINGS:
        return (_SPELLINGS[name],)
    if name in _LEADS:
        return (name,)
    if owner == ANY_MODULE:
        found = (other for module in SENSITIVE_MODULES for other in member(module, attribute) if other in _LEADS)
        return (name, *dict.fromkeys(found))
    if attribute in ("__call__", "__func__", "__wrapped__"):
        return (owner,)
    if attribute == "__self__":
        return (ANY_MODULE,)
    # A module exposes the modules that it imports, as in `shutil.os` and `random._os`.
    if owner and "(" not in owner and attribute.strip("_") in _REEXPORTED:
        return (name, attribute.strip("_"))
    return (name,)


def spellings(dotted: str) -> tuple[str, ...]:
    found: tuple[str, ...] = ("",)
    for part in dotted.split("."):
        found = tuple(dict.fromkeys(name for owner in found for name in member(owner, part)))
    return found
