"""Text that a reader cannot see or cannot read: invisible characters, look-alike letters and encodings."""

import binascii
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import suppress
from string import ascii_letters, digits, printable

from ..matching import Alphabet, Pattern
from .statements import LONGEST_STATEMENT, Hit

_TAG_BASE = 0xE0000
_TAGS = frozenset(map(chr, range(_TAG_BASE, _TAG_BASE + 0x80)))
_OVERRIDES = frozenset("\u202d\u202e")
_ISOLATES = frozenset("\u202a\u202b\u2066\u2067\u2068")
_SELECTORS = frozenset(map(chr, (*range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0))))
_ZERO_WIDTH = frozenset("\u00ad\u180e\u200b\u200c\u200d\u200e\u200f\u2060\u2061\u2062\u2063\u2064\ufeff\u3164\uffa0")
_INVISIBLE = _TAGS | _OVERRIDES | _ISOLATES | _SELECTORS | _ZERO_WIDTH
_LOOK_ALIKES = dict(zip("аеорсухіѕјԁАВЕКМНОРСТХІοΟΑΒΕΙΚΜΝΡΤ", "aeopcyxisjdABEKMHOPCTXIoOABEIKMNPT", strict=True))
_FLAGS = tuple("🏴" + "".join(chr(_TAG_BASE + ord(c)) for c in f"gb{part}\x7f") for part in ("eng", "sct", "wls"))
_LONGEST_HONEST_RUN = 7
_ASCII = bytes(range(128))

_BASE64 = Alphabet(ascii_letters + digits + "+/")
_SHORTEST_BLOB = 20
_WRAPPED_AT = (64, 76)
_GREATEST_INFLATION = 20
_READABLE = printable.encode()
_ESCAPED = Pattern(r"(?:\\x[0-9a-fA-F]{2}){8,}")
_CHARACTER_CODES = Pattern(r"(?:\d{2,3}, ?){11,}\d{2,3}")


def unusual_characters(text: str) -> frozenset[str]:
    return frozenset(() if text.isascii() else text.encode(errors="replace").translate(None, _ASCII).decode())


def plain(text: str, unusual: frozenset[str]) -> str:
    """As a model reads it, on the same lines: tags spelled out, invisible characters gone, imitations made Latin."""
    table: dict[int, str] = {}
    is_cyrillic_or_greek = sum("\u0370" <= char <= "\u052f" and char not in _LOOK_ALIKES for char in unusual) > 5
    for char in unusual:
        if char in _INVISIBLE:
            table[ord(char)] = _spelled(char)
        elif char in _LOOK_ALIKES and not is_cyrillic_or_greek:
            table[ord(char)] = _LOOK_ALIKES[char]
        elif len(folded := unicodedata.normalize("NFKC", char)) == 1 and folded.isascii():
            table[ord(char)] = folded
    if len(table) > 16:
        return text.translate(table)
    for code, replacement in table.items():
        text = text.replace(chr(code), replacement)
    return text


def _spelled(char: str) -> str:
    return chr(ord(char) - _TAG_BASE) if "\U000e0020" <= char <= "\U000e007e" else ""


def invisible_content(text: str, unusual: frozenset[str]) -> Iterator[Hit]:
    """Emoji, flags, a byte-order mark and the joiners of many scripts are honest uses."""
    if unusual.isdisjoint(_INVISIBLE):
        return
    for number, line in enumerate(text.split("\n"), 1):
        if not line.isascii() and not _INVISIBLE.isdisjoint(line) and (reason := _hiding(line)):
            yield Hit("hidden-unicode", number, reason, line)


def _hiding(line: str) -> str:
    for flag in _FLAGS:
        line = line.replace(flag, "")
    if spelled := "".join(map(_spelled, line)):
        return f'invisible tag characters spell "{spelled[:80]}"'
    if not _OVERRIDES.isdisjoint(line) or (
        not _ISOLATES.isdisjoint(line) and not any(unicodedata.bidirectional(char) in ("R", "AL") for char in line)
    ):
        return "a direction override reorders what a reader sees"
    if "\1" * (_LONGEST_HONEST_RUN + 1) in "".join("\1" if char in _INVISIBLE else " " for char in line):
        return "a run of invisible characters carries data"
    return ""


def decoded_blobs(text: str) -> Iterator[tuple[int, str]]:
    """The readable text in each run of base64, hex or character codes, with its line."""
    data, line, counted = text.encode(errors="replace"), 1, 0
    for start, blob in _blobs(data):
        if decoded := _decoded(blob):
            line, counted = line + data.count(b"\n", counted, start), start
            yield line, decoded
    is_escaped = "\\x" in text and _ESCAPED.occurs(text)
    if is_escaped or (("fromCharCode" in text or "chr" in text) and _CHARACTER_CODES.occurs(text)):
        yield from _spelled_in_numbers(text)


def _blobs(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The lines of a wrapped blob are joined."""
    first, last, parts = 0, 0, list[bytes]()
    for start, end in _BASE64.runs(data, _SHORTEST_BLOB):
        if parts and not (len(parts[-1]) in _WRAPPED_AT and start - last < 16 and data[last:start].isspace()):
            yield first, b"".join(parts)
            parts = []
        first, last = first if parts else start, end
        parts.append(data[start:end])
    if parts:
        yield first, b"".join(parts)


def _decoded(blob: bytes) -> str:
    try:
        data = binascii.unhexlify(blob)
    except binascii.Error:
        data = binascii.a2b_base64(blob[: len(blob) - (len(blob) % 4 == 1)] + b"==")
    if data.startswith((b"\x1f\x8b", b"x\x9c", b"x\xda", b"x\x01")):
        with suppress(zlib.error):
            data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, _GREATEST_INFLATION * len(blob))
    if not any(data[1:16:2]):  # UTF-16, as PowerShell takes it
        data = data[::2]
    return _readable(data)


def _spelled_in_numbers(text: str) -> Iterator[tuple[int, str]]:
    for number, whole in enumerate(text.split("\n"), 1):
        line = whole[:LONGEST_STATEMENT]
        found = [bytes.fromhex(run.replace("\\x", "")) for run in _ESCAPED.all(line)] if "\\x" in line else []
        if "fromCharCode" in line or "chr" in line:
            found += [bytes(int(code) % 256 for code in run.split(",")) for run in _CHARACTER_CODES.all(line)]
        yield from ((number, decoded) for decoded in map(_readable, found) if decoded)


def _readable(data: bytes) -> str:
    return data.decode(errors="replace") if len(data.translate(None, _READABLE)) * 20 <= len(data) else ""
