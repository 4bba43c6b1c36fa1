"""Text as editors save it, and text that is safe to show."""

import json
import re

from .errors import BadInput

_BLANKS = [char for char in map(chr, range(0x3001)) if char.isspace() and char not in " \n"]
_SPACES = re.compile("  +")


def decode_text(data: bytes, name: str, *, lenient: bool = False) -> str:
    """Decodes UTF-8, or what a byte-order mark announces, and turns every line ending into `\\n`.

    With `lenient`, a byte that does not decode becomes U+FFFD instead of an error.
    """
    encoding = _encoding(data)
    try:
        text = data.decode(encoding, "replace" if lenient else "strict")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}, line {line}: this is not UTF-8 text; save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _encoding(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    if not encoding.endswith(("-le", "-be")):
        return encoding
    # With no mark, the library guesses from one zero byte, which could hide a UTF-8 script from the analysers.
    # ASCII text in UTF-16 has a zero in every other byte.
    head = data[:16]
    zeros, letters = (head[1::2], head[0::2]) if encoding == "utf-16-le" else (head[0::2], head[1::2])
    return encoding if len(head) >= 4 and all(letters) and not any(zeros) else "utf-8"


def printable(text: str) -> str:
    """Escapes control and invisible characters, so that a publisher's text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def excerpt(text: str, width: int = 160) -> str:
    """One short, printable line of evidence."""
    line = " ".join(text[: width * 8].split())
    return printable(line if len(line) <= width else line[: width - 1] + "…")


def single_spaced(text: str) -> str:
    """Each line's words with one space between them. Splitting it into words takes four times as long."""
    for blank in _BLANKS:
        text = text.replace(blank, " ") if blank in text else text
    return _SPACES.sub(" ", text).replace("\n ", "\n").replace(" \n", "\n").strip(" ")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
