"""Reads `skillbound.toml`, whose drafts name every capability and quote the code that needs it.

Read as one script, those lines would join sources and sinks that never meet in the skill.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from ...core.base.errors import BadInput
from ...core.capability.capabilities import Capability
from ...core.declaration.tree import DECLARATION_FILE
from ..markdown.blocks import Block, markdown_blocks
from ..texts import Texts
from .documents import Document, read_document


def declaration_documents(texts: Texts) -> Iterator[Document]:
    """The file without its grants and quotations, and then, each alone, the quotations that are not of the skill."""

    @cache
    def words_of(path: str) -> list[str]:
        return [" ".join(line.split()) for line in texts.text(path).split("\n")]

    whole, rest = read_document(DECLARATION_FILE, texts, None, None), []
    for number, line in enumerate(whole.text.split("\n"), 1):
        value, _, comment = line.partition(" # ")
        place, _, quoted = comment.partition(" ")
        path, _, at = place.rpartition(":")
        if not (path and at.isascii() and at.isdigit() and len(at) < 9):
            rest.append("" if _is_grant(line) else line)
            continue
        rest.append("" if _is_grant(value) else value)
        own = words_of(path)[int(at) - 1 : int(at)] if path in texts.files and path != DECLARATION_FILE else []
        if not any(quoted.removesuffix("…") in text for text in own):
            blocks = markdown_blocks(texts.markdown(comment))
            yield Document(DECLARATION_FILE, comment, [replace(block, line=number) for block in blocks])
    text = "\n".join(rest)
    yield Document(DECLARATION_FILE, text, [Block(text, 1, "script")], whole.hits)


def _is_grant(line: str) -> bool:
    with suppress(BadInput):
        return " " not in Capability(line.strip().removesuffix(",").strip('"'))
    return False
