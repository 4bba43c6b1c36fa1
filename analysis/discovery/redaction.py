"""Keeps credentials in a tool's configuration out of a declaration, which everyone who installs it can read."""

import re
from collections.abc import Sequence

HIDDEN = "REDACTED"

_URL = re.compile(r"(?<![\w+.-])([a-z][\w+.-]{0,30}://)(\S*)", re.IGNORECASE)
_SENSITIVE = re.compile(r"key|token|secret|pass|auth|credential|header|cookie|bearer|dsn|^-H$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\$\{[\w.:]+\}|\$[A-Z_]+")
_ASSIGNMENT = re.compile(r"([\w.-]{1,80})([=:])(?!//)(.*)", re.DOTALL)
_LONG_WORD = re.compile(r"[A-Za-z0-9_+=-]{20,}")


def public_url(url: str) -> str:
    """Without user, password, query and fragment, and cut before a part of the path that looks like a token."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return url
    host, *parts = re.split(r"[?#]", rest, maxsplit=1)[0].split("/")
    kept = next((at for at, part in enumerate(parts) if _holds_token(part)), len(parts))
    if ":" in host and "@" not in host and "@" in rest and not host.rpartition(":")[2].isdigit():
        return f"{scheme}://{HIDDEN}"  # a password with an unescaped "/", "?" or "#" in it
    return f"{scheme}://" + "/".join([host.rpartition("@")[2], *parts[:kept]])


def public_arguments(arguments: Sequence[str]) -> tuple[str, ...]:
    public = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        announced = before.startswith("-") and "=" not in before and _SENSITIVE.search(before)
        public.append(_hide(argument) if announced and not argument.startswith("--") else _public(argument))
    return tuple(public)


def _public(argument: str) -> str:
    if (pair := _ASSIGNMENT.fullmatch(argument)) and (_SENSITIVE.search(pair[1]) or pair[1].isupper()):
        return f"{pair[1]}{pair[2]}{_hide(pair[3])}"
    if "{" in _PLACEHOLDER.sub("", argument) and _SENSITIVE.search(argument):
        return HIDDEN
    argument = _URL.sub(lambda url: public_url(url[0]), argument)
    return _LONG_WORD.sub(lambda word: HIDDEN if _holds_token(word[0]) else word[0], argument)


def _hide(value: str) -> str:
    return value if _PLACEHOLDER.fullmatch(value) else HIDDEN


def _holds_token(text: str) -> bool:
    return any(
        sum(map(str.isdigit, word)) >= 3 or (sum(map(str.isupper, word)) >= 5 and sum(map(str.islower, word)) >= 5)
        for word in _LONG_WORD.findall(text)
    )
