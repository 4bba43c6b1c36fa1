"""A skill's instructions, in the order that they matter."""

import posixpath
from typing import NamedTuple

from ...core.base.limits import Limits
from ...core.declaration.tree import is_instructions
from ..markdown.structure import Markdown
from ..texts import Texts

_MARKDOWN = (".md", ".mdx", ".markdown")


class Document(NamedTuple):
    path: str
    markdown: Markdown
    linked: bool
    """Whether it is SKILL.md, or SKILL.md points to it."""


def documents_of(texts: Texts, limits: Limits) -> dict[str, Document]:
    """By path: SKILL.md first, then those that it points to."""
    found = {
        path: texts.markdown(texts.text(path))
        for path, file in sorted(texts.files.items())
        if path.lower().endswith(_MARKDOWN) and len(file.data) <= limits.source_bytes
    }
    main = next((markdown.text.lower() for path, markdown in found.items() if is_instructions(path)), "")
    documents = [
        Document(path, markdown, is_instructions(path) or posixpath.basename(path).lower() in main)
        for path, markdown in found.items()
    ]
    documents.sort(key=lambda document: (not is_instructions(document.path), not document.linked))
    return {document.path: document for document in documents}
