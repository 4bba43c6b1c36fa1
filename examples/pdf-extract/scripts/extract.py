"""Prints the text of the PDF that the first argument names."""

import sys

from pypdf import PdfReader

with open(sys.argv[1], "rb") as file:
    for page in PdfReader(file).pages:
        print(page.extract_text())
