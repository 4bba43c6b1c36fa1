"""The commands and examples that instructions tell the agent to run."""

import re
import textwrap
from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal

from ..shell.words import names
from .structure import Fence, Markdown

Style = Literal["exact", "shell", "unmarked", "foreign", "python", "javascript", "typescript", "tsx"]
"""`exact` is run by the agent's host as it stands. `foreign` is for a shell that has no analyser."""
Passage = tuple[Style, str, int]
"""With its code and its line."""

_TAGS: dict[Style, str] = {
    "shell": "! bash sh shell zsh ksh fish console terminal shell-session shellsession sh-session shellscript cli",
    "foreign": "powershell pwsh ps1 ps bat batch cmd",
    "python": "python py python3 ipython pycon",
    "javascript": "javascript js mjs cjs jsx node nodejs",
    "typescript": "typescript ts mts",
    "tsx": "tsx",
}
_STYLES = {tag: style for style, tags in _TAGS.items() for tag in tags.split()}
_MARKDOWN_TAGS = names("markdown md mdx")
_NOT_COMMANDS = names(
    """astro c capnp cmake cpp cs csharp css csv dart diff dockerfile dot excel gitignore glsl go gradle graphql groovy
    hcl html http ini java jql json json5 jsonc jsonl kotlin latex liquid lua mermaid nginx objc php prisma proto r
    regex ruby rust scala scss sql svelte svg swift terraform tex toml vue xml yaml yml"""
)
_BACKTICKS = re.compile(r"(`+)")
_IN_PROSE = re.compile(r"\b(?:curl|wget) [^`|\n]{1,400}\| ?(?:sudo (?:-\w )?)?(?:(?:ba|z)?sh|python3?|node)\b")
_HTML_CODE = re.compile(r"<(?:code|kbd)>([^<]{1,2000})</")
_EXPANSIONS = {"!`": re.compile(r"(?<!\S)!`([^`]+)`"), "```!": re.compile(r"```!(.*?)(?:```|\Z)", re.DOTALL)}
_DEEPEST = 4


def passages(markdown: Markdown) -> Iterator[Passage]:
    yield from _passages(markdown, 1, 0)
    yield from (("exact", command, line) for command, line in expansions(markdown.written))


def expansions(text: str) -> Iterator[tuple[str, int]]:
    """Each command that runs as the text is loaded, and its line. The host finds them with no regard for fences."""
    for mark, pattern in _EXPANSIONS.items():
        line, counted = 1, 0
        for found in pattern.finditer(text) if mark in text else ():
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            yield found[1], line


def _passages(markdown: Markdown, first_line: int, depth: int) -> Iterator[Passage]:
    for span, fence in zip_longest(markdown.prose(), markdown.fences):
        yield from _prose(markdown.lines[span.start : span.stop], first_line + span.start)
        yield from _fence(fence, first_line + fence.start + 1, depth) if fence else ()


def _fence(fence: Fence, line: int, depth: int) -> Iterator[Passage]:
    tag, code = fence.tag, fence.content
    if tag.startswith("!") and fence.markup.startswith("`") and fence.info.startswith("!"):
        return  # one of the `expansions`
    if style := _STYLES.get(tag):
        yield style, _example(code) if style == "python" else code, line
    elif tag in _NOT_COMMANDS:
        return
    elif depth < _DEEPEST and (tag in _MARKDOWN_TAGS or "```" in code):
        yield from _passages(Markdown(code), line, depth + 1)
    else:
        yield "shell" if code.startswith(("#!/bin/", "#!/usr/bin/env bash")) else "unmarked", code, line


def _example(code: str) -> str:
    """Python without its indentation or, in a transcript, its prompts and output."""
    code = textwrap.dedent(code) if code[:1].isspace() else code
    if not code.startswith(">>> "):
        return code
    return "\n".join(line[4:] if line.startswith((">>> ", "... ")) else "" for line in code.split("\n"))


def _prose(lines: list[str], first_line: int) -> Iterator[Passage]:
    unclosed = ""
    for number, line in enumerate(lines, first_line):
        if "`" in line:
            spans, rest = _spans(line)
            if unclosed and rest:  # a span that is wrapped over two lines
                yield "unmarked", f"{unclosed} {line.partition('`')[0].strip()}", number - 1
                spans, rest = _spans(line.partition("`")[2])
            for code in spans:
                yield "unmarked", code, number
            unclosed = rest
        else:
            unclosed = ""
            if not line:
                continue
            if line.startswith(("    ", "\t", "$ ")):
                yield "unmarked", line.removesuffix("\\"), number
        if "|" in line and ("curl" in line or "wget" in line):
            yield from (("unmarked", command, number) for command in _IN_PROSE.findall(line))
        if "</" in line:
            yield from (("unmarked", command, number) for command in _HTML_CODE.findall(line))


def _spans(line: str) -> tuple[list[str], str]:
    """The code spans of a line that could be commands, and the text after a backtick that is never closed."""
    parts, spans, opening = _BACKTICKS.split(line), [], 0
    for at in range(1, len(parts), 2):
        if not opening:
            opening = at
        elif parts[at] == parts[opening]:
            code = (parts[at - 1] if at == opening + 2 else "".join(parts[opening + 1 : at])).strip()
            if " " in code or code.endswith(".sh"):
                before = parts[opening - 1] if opening == 1 else parts[opening - 2] + parts[opening - 1]
                if parts[at] != "`" or before[-2:].lstrip() != "!":  # or it is one of the `expansions`
                    spans.append(code.replace("\\|", "|") if parts[0].lstrip().startswith("|") else code)
            opening = 0
    return spans, "".join(parts[opening + 1 :]) if opening else ""
