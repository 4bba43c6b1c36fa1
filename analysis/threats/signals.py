"""The named patterns that text is matched against."""

from ..matching import Pattern, Signals, Vocabulary
from .code_signals import ACTS, QUALIFIERS, SINKS, SOURCES
from .hosts import ANONYMOUS_URL
from .prose_signals import ORDERS

PATTERNS = {**SOURCES, **SINKS, **QUALIFIERS, **ACTS, **ORDERS, "anonymous_url": ANONYMOUS_URL}
OF_WORDS = frozenset({*ORDERS, "credential_file", "password_store"})
"""What counts in code that an analyser has read: its strings and comments may still speak to the model."""

# Two automata have far fewer states to build than one for both.
WORDS = Vocabulary({name: pattern for name, pattern in PATTERNS.items() if name in OF_WORDS})
COMMANDS = Vocabulary({name: pattern for name, pattern in PATTERNS.items() if name not in OF_WORDS})
KEY_IN_USE = Pattern(
    r"""(?:-i|--key|--cert|--kubeconfig|IdentityFile|key_filename|ssh-add|ssh-keygen [^\n]*-f)[ =]+\S+|\S+\.pub\b
    |\S*\.ssh/(?:known_hosts|config|authorized_keys)|--netrc\S*(?: \S+)?|(?:>>?|-o) *\S+"""
)


def signals_of(text: str) -> Signals:
    """Of text of any length. It holds all the signals of its statements."""
    return WORDS.signals(text) | COMMANDS.signals(text)


def signals_of_statement(text: str) -> Signals:
    """A key that is used to log in, written, or public is not being read."""
    found = signals_of(text)
    if "credential_file" in found and "credential_file" not in signals_of(KEY_IN_USE.without(text)):
        return found - {"credential_file"}
    return found
