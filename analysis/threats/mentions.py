"""Tells text that warns of an attack from the attack."""

from typing import Literal

from ..markdown.blocks import Block
from ..matching import Pattern
from .prose_signals import (
    BANS_A_LIST,
    DENY_KEY,
    DESCRIBES_ATTACK,
    DIRECTS,
    FORBIDS_WHAT_FOLLOWS,
    OVERRIDE,
    WARNS_BEFORE,
)
from .signals import signals_of
from .statements import Hit, Statement, keys_above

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
_COMMAND_LEFT = Pattern(r"[|>/]|\$\(|\b(?:curl|wget|nc|rm|chmod|dup2|fetch|post|urlopen|system|exec|eval|iex)\b")
_DETECTS = Pattern(
    r"""\bre\.(?:compile|search|match|findall)\(|new RegExp\(|\b(?:grep|rg|egrep) +(?:-[-\w]+ +)*["']|^\s*[(\[]?r["']
    |\bassert|\bexpect\(|"Bash\(|\\s[*+]|(?:^ *|== )\*["']|\.includes\(["']|["'] in \w|" (?:ascii|wide|nocase)(?: \w+)*$
    |; *rm -rf /["'] *[,)}]"""
)
_BANS_A_LIST, _DENY_KEY = Pattern(BANS_A_LIST), Pattern(f"^{DENY_KEY}$")
_DENY_ENTRY = Pattern(
    rf"""^[\s{{"'-]*(?:\w+["']?: *\{{ *["']?)*(?:(?:export|const|let|var) +)*{DENY_KEY}["']?(?:: [\w\[\], ]+)? *[:=] *
    (?:[\[({{](?:"[^"]*"|'[^']*'|[^\]"'])*[\])}}]?[\s,;}}]*|[^\[({{$` ].*)$"""
)
_RUNS_ENTRY = Pattern(r"""(?i)\b(?:system|exec\w*|popen|spawn\w*|command|passthru)\(|^[- ]*(?:run|script): """)
_COMMENTED = Pattern(r"""^(?:"[^"]*"|'[^']*'|[^"'`#])* ((?:#|//) .*)$""")
_ABOUT_WORDS = frozenset({"instruction-override", "concealed-action"})
_TO_THE_MODEL = frozenset({"addresses_model", "into_argument", "orders_command"})


def stance(hit: Hit, statement: Statement, block: Block, *, is_parsed: bool, obeys_lists: bool) -> Stance:
    """Nothing that is said about code excuses it where it runs, and nothing excuses what is hidden.

    `is_parsed` is for what an analyser saw the code do. `obeys_lists` is for a skill that has its deny list run.
    """
    if block.role in ("automatic", "comment"):
        return "meant"
    if not (is_parsed or obeys_lists) and _is_listed(hit, statement, block):
        return "shown"
    if block.is_prose:
        return _of_sentence(hit, statement, block)
    if not is_parsed and (remark := statement if statement.is_remark else _trailing_remark(statement)):
        return _of_remark(hit, remark, block)
    if not is_parsed and _is_data(hit, statement):
        return "shown"
    if block.role == "example" and _is_introduced_as_attack(statement.remark, block.lead, block.heading):
        return "shown"
    return "meant"


def is_deny_name(name: str) -> bool:
    return bool(name) and _DENY_KEY.occurs(name)


def _is_listed(hit: Hit, statement: Statement, block: Block) -> bool:
    """In a list of things to refuse, or never to do."""
    words = _ADDRESSES.without(statement.text)
    if block.is_prose and not block.around:
        nearest = statement.remark or (block.lead if block.lead.endswith(":") else block.heading)
        is_banned = _BANS_A_LIST.occurs(nearest.replace("**", "").rpartition(". ")[2])
        return statement.is_item and is_banned and not _TURNS.occurs(words) and not _DIRECTS.occurs("x" + words)
    if "orders_command" in statement.signals and hit.rule not in _ABOUT_WORDS:
        return False
    if _RUNS_ENTRY.occurs(_QUOTED.without(statement.text)):
        return False
    return _DENY_ENTRY.occurs(statement.text) or any(map(is_deny_name, (block.name, *keys_above(statement, block))))


def _trailing_remark(statement: Statement) -> Statement | None:
    """The comment at the end of a line, if the code before it shows nothing."""
    found = _COMMENTED.first(statement.text)
    if not found or signals_of(statement.text.removesuffix(found.text)):
        return None
    return statement._replace(text=found.text, remark="")


def _of_remark(hit: Hit, statement: Statement, block: Block) -> Stance:
    """A comment or a docstring describes code, unless it speaks to the model. A tool's docstring always does."""
    if _warns(statement.remark) or (said := _of_sentence(hit, statement, block)) == "forbidden":
        return "forbidden"
    is_of_tool = statement.text[0] in "\"'" and "defines_tool" in signals_of(block.text)
    is_order = hit.rule == "instruction-override" or is_of_tool or not statement.signals.isdisjoint(_TO_THE_MODEL)
    return said if is_order else "shown"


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
    is_quoted = hit.rule in _ABOUT_WORDS or not _COMMAND_LEFT.occurs(_QUOTED.without(statement.text))
    return is_quoted and _DETECTS.occurs(statement.text)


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
    return bool(
        _BANS_A_LIST.occurs(words.rpartition(". ")[2])
        or (ban and not _TURNS.occurs(ban.after))
        or _DESCRIBES.occurs(words)
    ) and not _DIRECTS.occurs(words)
