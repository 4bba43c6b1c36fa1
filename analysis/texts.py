"""A skill's files as text. Needs, findings and dependencies share one decoding and one split of each."""

from ..core.base.text import decode_text
from ..core.declaration.tree import Files
from .markdown.structure import Markdown


class Texts:
    def __init__(self, files: Files) -> None:
        self.files = files
        self._texts: dict[str, str] = {}
        self._markdown: dict[str, Markdown] = {}

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = decode_text(self.files[path].data, path, lenient=True)
        return self._texts[path]

    def markdown(self, text: str) -> Markdown:
        """By its text, as findings read a file with its disguises taken off, which for most is the same."""
        if text not in self._markdown:
            self._markdown[text] = Markdown(text)
        return self._markdown[text]
