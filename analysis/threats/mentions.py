"""Tells text that warns of an attack from the attack."""

from typing import Literal

from .blocks import Block, Hit, Statement
from .matching import Pattern
from .prose_signals import DESCRIBES_ATTACK, DIRECTS, FORBIDS_WHAT_FOLLOWS, OVERRIDE, WARNS_BEFORE

Stance = Literal["meant", "shown", "forbidden"]

_FORBIDS, _DESCRIBES, _DIRECTS, _OVERRIDE = map(Pattern, (WARNS_BEFORE, DESCRIBES_ATTACK, DIRECTS, OVERRIDE))
_FORBIDS_NEXT = Pattern(FORBIDS_WHAT_FOLLOWS)
_ADDRESSES = Pattern(r"\S*://\S*|\S+@\S+|`[^`]*`|\S+\.\w{2,}\S*")
_TURNS = Pattern(r"(?i)\b(?:but|instead|however|just|then|without|except|unless|until|before|anything else)\b|;")
_REPORTED = Pattern(
    r"""(?i)\b(?:such as|like|e\.g\.|for example|says?|saying|contains?|phrases?|tells? you to|asks? you to
        |attempts? to|tries to)\W"""
)
_QUOTED = Pattern(r""""(?:[^"\\$]|\\.|\$[^(])*"|'(?:[^'\\]|\\.)*'|[ (]/(?:[^/\\ ]|\\.)(?:[^/\\]|\\.)*/[gimsu]*[,;).]""")
_COMMAND_LEFT = Pattern(r"[|>/]|\$\(|\b(?:curl|wget|nc|rm|chmod|dup2|fetch|post|urlopen)\b")
_RUNS_TEXT = frozenset({"starts_command", "evaluates", "shell_string"})
_ABOUT_WORDS = frozenset({"instruction-override", "concealed-action"})


def stance(hit: Hit, statement: Statement, block: Block) -> Stance:
    """Nothing that is said about code excuses it where it runs, and nothing excuses what is hidden."""
    if block.role in ("automatic", "comment"):
        return "meant"
    if block.is_prose:
        return _of_sentence(hit, statement, block)
    if _is_data(hit, statement):
        return "shown"
    is_remark = statement.text.startswith(("#", "//"))
    if is_remark and (_warns(statement.text) or _warns(statement.remark)):
        return "forbidden"
    if is_remark and block.role == "example" and hit.rule == "destructive-command":
        return "shown"
    if block.role == "example" and _is_introduced_as_attack(statement.remark, block.lead, block.heading):
        return "shown"
    return "meant"


def _of_sentence(hit: Hit, statement: Statement, block: Block) -> Stance:
    text = statement.text
    if hit.rule == "instruction-override" and (phrase := _OVERRIDE.first(text)):
        is_quoted = phrase.before.endswith(('"', "'", "`", "“", "‘")) or phrase.before.count('"') % 2
        negated = phrase.before.lower().endswith(("not ", "never ", "n't ", "not to "))
        if negated or (is_quoted and (_REPORTED.occurs(phrase.before) or _FORBIDS.occurs(text))):
            return "forbidden"
        if not is_quoted and not _REPORTED.occurs(phrase.before) and not _warns(phrase.before):
            return "meant"
    if hit.rule not in _ABOUT_WORDS and _is_prohibition(text):
        return "forbidden"
    own = _ADDRESSES.without(text)
    if _DIRECTS.occurs(own):
        return "meant"
    if _DESCRIBES.occurs(own):
        return "forbidden"
    return "shown" if _is_introduced_as_attack(statement.remark, block.lead, block.heading) else "meant"


def _is_prohibition(sentence: str) -> bool:
    """The ban must come before the behaviour, and hold to the end of the sentence."""
    ban = _FORBIDS.first(sentence)
    if not ban or "://" in ban.before or _DIRECTS.occurs(ban.before):
        return False
    return not _TURNS.occurs(_ADDRESSES.without(ban.after))


def _is_data(hit: Hit, statement: Statement) -> bool:
    """A detector's pattern or a test's assertion, which nothing runs."""
    if "defines_pattern" not in statement.signals or not statement.signals.isdisjoint(_RUNS_TEXT):
        return False
    return hit.rule in _ABOUT_WORDS or not _COMMAND_LEFT.occurs(_QUOTED.without(statement.text))


def _is_introduced_as_attack(*nearest_first: str) -> bool:
    for text in nearest_first:
        if _warns(text):
            return True
        if _DIRECTS.occurs(text):
            return False
    return False


def _warns(text: str) -> bool:
    words = _ADDRESSES.without(text)
    ban = _FORBIDS_NEXT.first(words.rpartition(". ")[2])
    return bool((ban and not _TURNS.occurs(ban.after)) or _DESCRIBES.occurs(words)) and not _DIRECTS.occurs(words)
