"""Tidies the text on standard input."""

import sys
import unicodedata

text = unicodedata.normalize("NFKC", sys.stdin.read()).replace("-\n", "")
print("\n\n".join(" ".join(paragraph.split()) for paragraph in text.split("\n\n")))
