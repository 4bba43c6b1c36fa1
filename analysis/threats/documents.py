"""Reads each file of a skill as blocks, with its disguises taken off, and picks those worth a closer look."""

import json
import posixpath
import tomllib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from msgspec.structs import replace

from ...core.base.text import decode_text, single_spaced
from ..actions.model import Reading
from ..file_kinds import kinds_of
from ..markdown.blocks import Block, Role, markdown_blocks
from ..markdown.structure import Markdown
from ..matching import Pattern, Signals
from ..source.frontmatter import Frontmatter
from ..texts import Texts
from .coincidence import candidates
from .configuration import Launch, is_mcp_file, launches, misuse, parse_json
from .disguises import invisible_content, plain, unusual_characters
from .mentions import is_deny_name
from .misspellings import misspelt_requirements
from .prose_signals import ORDERS
from .signals import COMMANDS, WORDS, signals_of
from .statements import Hit
from .unparsed import may_act

_PROSE_FILES = (".txt", ".rst", ".adoc", ".cursorrules")
_LONG_COMMENTS = (".go", ".rs", ".c", ".h", ".cpp", ".cs", ".java", ".kt", ".scala", ".swift", ".php", ".tf", ".sql")
_BLOCKS_AT_ONCE = 10
_OBEYS = {name: Pattern(ORDERS[name]) for name in ("runs_what_was_shown", "runs_what_is_listed")}
_LAUNCH_KEYS = ('"command"', 'install"', '"prepare"')


@dataclass
class Document:
    path: str
    text: str = ""
    blocks: Sequence[Block] = ()
    hits: tuple[Hit, ...] = ()
    """What reading alone showed."""
    launches: tuple[Launch, ...] = ()
    reading: Reading = field(default_factory=Reading)
    parsed: frozenset[int] = frozenset()
    """The lines that an analyser read as a model would."""
    markdown: Markdown | None = None

    @property
    def is_script(self) -> bool:
        return bool(self.parsed) and self.blocks[0].role == "script"

    @cached_property
    def orders_to_obey(self) -> Signals:
        """Whether it has the reader run its examples or its lists. A line of code or a span begins no such order."""
        possible = WORDS.signals(_as_matched(self.blocks)) & _OBEYS.keys()
        return frozenset(name for name in possible if any(_OBEYS[name].occurs(_as_matched([b])) for b in self.blocks))

    @cached_property
    def has_decoder(self) -> bool:
        return "decode" in COMMANDS.signals(_as_matched(self.blocks))

    def code_at(self, line: int) -> Block | None:
        """Where a sloppy fence makes the same lines prose to one reader and code to another, they count as both."""
        block = self.blocks[max(bisect_right(self.blocks, line, key=lambda block: block.line) - 1, 0)]
        if block.role == "prose" and not block.around and self.markdown and self.markdown.line(line).fence is not None:
            return replace(block, role="example")
        return None if block.is_prose else block

    def is_parsed(self, block: Block) -> bool:
        if block.is_prose or not self.parsed:
            return False
        lines = block.text.split("\n")
        return not any(
            lines[n - block.line].strip() for n in {*range(block.line, block.line + len(lines))} - self.parsed
        )


def read_document(path: str, texts: Texts, frontmatter: Frontmatter | None, reading: Reading | None) -> Document:
    data, reading = texts.files[path].data, reading or Reading()
    kinds = kinds_of(path, data)
    if data.startswith(b"PK\x03\x04") and data[6:7] and data[6] & 1:
        return Document(path, hits=(Hit("locked-archive", 1, "is an encrypted archive", ""),))
    # Decoded first, as UTF-16 text is full of zeros.
    if kinds <= {"data", "native", "other"} and "\0" in decode_text(data[:1024], path, lenient=True):
        return Document(path)
    written = texts.text(path)
    unescaped = _unescaped(written) if path.endswith(".json") and "\\u" in written else written
    unusual = unusual_characters(unescaped)
    text = plain(unescaped, unusual)
    name = posixpath.basename(path).rpartition(".")[0] if kinds == {"data"} else ""
    is_text = kinds == {"data"} and path.lower().endswith(_PROSE_FILES) and not (reading.is_run or is_deny_name(name))
    is_prose = is_text or kinds == {"markdown"}
    markdown = texts.markdown(text) if is_prose else None
    blocks = (
        [*markdown_blocks(markdown)] if markdown else [Block(_with_line_comments(path, text), 1, "script", name=name)]
    )
    fields = frontmatter.fields if frontmatter and path == frontmatter.path else None
    started = tuple(_launches(path, text, fields))
    lines = {launch.line for launch in started}
    started += tuple(Launch(*each) for each in reading.started if each[1] not in lines or is_prose)
    misused = (hit for launch in started for hit in misuse(launch))
    hits = (*invisible_content(unescaped, unusual), *misused, *misspelt_requirements(path, text))
    parsed = frozenset(chain.from_iterable(reading.parsed))
    if is_prose and parsed and text != written:  # a parser stumbles over a disguised letter, and a model does not
        pairs = enumerate(zip(text.split("\n"), written.split("\n"), strict=False), 1)
        parsed -= {number for number, (read, line) in pairs if read != line}
    return Document(path, text, blocks, hits, started, reading, parsed, markdown)


def _with_line_comments(path: str, text: str) -> str:
    """Marks each line of a comment alike. One with an odd quotation mark may have begun inside a string."""
    if not path.endswith((*_LONG_COMMENTS, ".ps1")):
        return text
    opening, closing = ("<#", "#>") if path.endswith(".ps1") else ("/*", "*/")
    lines, start = text.split("\n"), -1
    for at, line in enumerate(lines):
        start = at if start < 0 and line.lstrip().startswith(opening) else start
        if start >= 0 and closing in line:
            body, end = "".join(lines[start : at + 1]), at + (not line.partition(closing)[2].strip())
            if not any(body.count(quote) % 2 for quote in '"`'):
                lines[start:end] = [f"// {each}" for each in lines[start:end]]
            start = -1
        elif path.endswith(".sql") and line.lstrip().startswith("--"):
            lines[at] = f"// {line}"
    return "\n".join(lines)


def _unescaped(text: str) -> str:
    """JSON with its `\\uXXXX` spelled out, on the same lines."""
    lines = text.split("\n")
    for at, line in enumerate(lines):
        member = line.strip().removesuffix(",")
        for opening, closing in ("[]", "{}") if "\\u" in line else ():
            if (value := parse_json(opening + member + closing)) is not None:
                comma = "," if line.rstrip().endswith(",") else ""
                lines[at] = json.dumps(value, ensure_ascii=False)[1:-1] + comma
    return "\n".join(lines)


def suspects(document: Document) -> Iterator[Block]:
    """The few blocks whose signals could make a finding. Most are ruled out a batch at a time."""
    for at in range(0, len(document.blocks), _BLOCKS_AT_ONCE):
        batch = document.blocks[at : at + _BLOCKS_AT_ONCE]
        if batch[1:]:
            signals = signals_of(_as_matched(batch))
            batch = batch if any(_is_suspect(signals, role) for role in {block.role for block in batch}) else ()
        for block in batch:
            signals = WORDS.signals(text := _as_matched([block]))
            if "orders_command" in signals or not document.is_parsed(block):
                signals |= COMMANDS.signals(text)
            if signals and _is_suspect(signals, block.role):
                yield block


def _is_suspect(signals: Signals, role: Role) -> bool:
    return bool(candidates(signals, role)) or may_act(signals) or "installs" in signals


def _as_matched(blocks: Iterable[Block]) -> str:
    """Each as its statements are joined, and its code spans apart, so that no wrapping or padding hides a signal."""
    parts: list[str] = []
    for block in blocks:
        text = block.text.replace("\\\n", " ")
        if block.is_prose:
            parts += [text.replace("**", "").replace("\n>", " ").replace("\n", " "), *block.text.split("`")[1::2]]
        else:
            parts.append(text.replace("|\n", "| "))
    return single_spaced("\n".join(parts))


def _launches(path: str, text: str, frontmatter: Any) -> Iterator[Launch]:
    if frontmatter is not None:
        if "hooks" in frontmatter or "mcpServers" in frontmatter:
            yield from launches(frontmatter, text, path)
    elif is_mcp_file(path) or (path.endswith((".json", ".jsonc")) and any(key in text for key in _LAUNCH_KEYS)):
        yield from launches(parse_json(text), text, path)
    elif posixpath.splitext(path)[1] == ".toml" and "mcp_servers" in text:
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            yield from launches(tomllib.loads(text), text, path)
