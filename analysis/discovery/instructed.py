"""The packages that a skill's text says to install or launch, and whether the skill itself uses each.

A package is pinned unless the text shows it to be optional, or meant for the user's own project. Then it is named.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ...core.base.errors import BadInput
from ...core.capability.needs_and_findings import Import
from ...core.declaration.parse import npm_specifier, pypi_dependency
from ...core.declaration.tree import is_instructions
from ..markdown.structure import Line, lines_where
from ..matching import Pattern
from ..shell.installs import MAY_MENTION, Mention, mentions, package_name
from ..shell.words import names
from ..texts import Texts
from .documents import Document
from .found import Package
from .known import is_project_tool, is_well_known

_SHELL_FENCES = names("bash sh shell zsh fish console terminal shell-session powershell pwsh ps1 cmd bat text txt !")
_RUNNABLE_FENCES = _SHELL_FENCES | names("python py python3 ipython pycon javascript js mjs cjs node nodejs")
_APPLICATION_FENCES = names("typescript ts tsx jsx vue svelte astro")
_SCRIPTS = ("", ".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts")
_MOST_MENTIONS = 2000

_MAY_INSTALL = Pattern(MAY_MENTION.pattern)
"""For whole files, which RE2 searches several times faster."""
_SPAN = re.compile(r"(`+)([^`]+)\1|<code>([^<]+)</code>")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//)")
_LAUNCH_IN_JSON = re.compile(r'"(npx|uvx|bunx)",\s*(?:"args":\s*\[)?((?:\s*"[^"\n]{1,200}",?){1,6})')
_OPENS_LINE = re.compile(r"\s*(?:[$%!] ?)?(?:sudo )?(?:(?:python[\d.]*|py) -m |uv )?")
_CUE = re.compile(r"""(?:\b(?:run|running|use|using|via|with|try|or|first|then|-m|uv)|[:"'(#*])\s*$""", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"""(?:@(?:scope|org|(?:my|your)[\w-]*)/)?(?:(?:my|your|some|the|new)[-_]?)?
    (?:package|pkg|lib|library|module|project|app|tool|dependency|dep|name|plugin|cli|command)s?(?:[-_]?(?:name|\d|[a-c]))?
    | (?:@?your|some|example)[-_][\w/.-]+ | foo | bar | baz | x | y | xxx | etc | python3""",
    re.VERBOSE,
)
_OPTIONAL = re.compile(
    r"\b(?:optional(?:ly)?|alternative(?:ly|s)?|instead|fallback|if you (?:need|want|prefer|use)|for (?:gpu|cuda))\b"
    r"|^\W*or\b",
    re.IGNORECASE,
)
_FOR_THE_PROJECT = re.compile(
    r"\b(?:(?:your|user's|their|target|existing|new) (?:own )?(?:[\w.]+ )?|(?:to|in|into) the )"
    r"(?:project|app|application|repo|repository|site)\b",
    re.IGNORECASE,
)
_FORBIDDEN = re.compile(r"\b(?:never|don't|do not|avoid)(?: \w+){0,2}\W*$|❌|\bWRONG\b", re.IGNORECASE)


class Instructed(NamedTuple):
    package: Package
    file: str
    line: int
    named: str
    """Why it is not pinned, as a key of `NAMED_REASONS`, or ""."""


class Instructions:
    def __init__(self, texts: Texts, documents: Mapping[str, Document], imports: Collection[Import]) -> None:
        self._texts, self._documents = texts, documents
        self._imported = {found.module.partition(".")[0].lower().replace("_", "-") for found in imports}
        fences = [self._fence(found) for found in imports if found.ecosystem == "npm" and found.file in documents]
        self._builds_an_app = 2 * sum(fence in _APPLICATION_FENCES for fence in fences) > len(fences)
        """Its examples are mostly for a compiler, so the packages around them are the user's."""

    def stated(self) -> Iterator[Instructed]:
        """Those of SKILL.md first."""
        for document in self._documents.values():
            yield from islice(self._in_document(document), _MOST_MENTIONS)
        for path, file in sorted(self._texts.files.items()):
            if posixpath.splitext(path)[1] in (*_SCRIPTS, ".txt", ".rst") and b"\0" not in file.data[:80]:
                yield from islice(self._in_script(path, self._texts.text(path)), _MOST_MENTIONS)

    def why_named(self, found: Import, member: str) -> str:
        """For the package behind an import."""
        if not (document := self._documents.get(found.file)):
            return ""
        line = document.markdown.line(found.line)
        if not document.linked or line.fence in _APPLICATION_FENCES or is_project_tool(member):
            return "advice"
        if found.ecosystem == "npm" and self._builds_an_app:
            return "advice"
        return "alternative" if _OPTIONAL.search(line.headings) else ""

    def _is_anothers_program(self, word: str) -> bool:
        """After `npm install netlify-cli`, `npx netlify` runs that, and the package of that name may be anybody's."""
        others = (name for name in self._npm_installs if word in name or name.endswith("cli"))
        return word.isalnum() and word not in self._npm_installs and any(others)

    @cached_property
    def _npm_installs(self) -> set[str]:
        texts = filter(_MAY_INSTALL.occurs, (document.markdown.text for document in self._documents.values()))
        every = (each for text in texts for each in islice(mentions(text), _MOST_MENTIONS))
        installs = (each for each in every if each.ecosystem == "npm" and not each.install.installer.runs)
        return {package_name("npm", requirement) for each in installs for requirement in each.requirements}

    def _fence(self, found: Import) -> str | None:
        return self._documents[found.file].markdown.line(found.line).fence

    def _in_document(self, document: Document) -> Iterator[Instructed]:
        whole = document.markdown.text
        if not _MAY_INSTALL.occurs(whole):
            return
        for line in document.markdown.lines_where(MAY_MENTION.search) if next(mentions(whole), None) else ():
            own = len(document.markdown.lines[line.number - 1])  # the lines that are joined to it have their turn
            for offset, text, is_code in _pieces(line):
                for mention in mentions(text, before=own - offset):
                    sure = is_code or bool(_OPENS_LINE.fullmatch(text[: mention.start]))
                    for package in self._packages(mention, text, sure=sure):
                        why = self._why_stated(mention, package, line, document, commented=not sure)
                        yield Instructed(package, document.path, line.number, why)
        for launch in _LAUNCH_IN_JSON.finditer(whole):  # a server for the user's own configuration
            command = " ".join([launch[1], *launch[2].replace('"', " ").replace(",", " ").split()])
            for mention in mentions(command):
                number = whole.count("\n", 0, launch.start()) + 1
                found = self._packages(mention, command, sure=True)
                yield from (Instructed(package, document.path, number, "advice") for package in found)

    def _in_script(self, path: str, text: str) -> Iterator[Instructed]:
        """A shell script runs its commands. In another language they are a hint in a message."""
        is_shell = path.endswith((".sh", ".bash")) or "sh" in text[:40].partition("\n")[0].rpartition("/")[2]
        installs = _MAY_INSTALL.occurs(text) and next(mentions(text), None)
        lines = text.split("\n") if installs else []
        for number, line in lines_where(lines, MAY_MENTION.search):
            for mention in mentions(line, before=len(lines[number - 1])):
                runs = is_shell and not re.search(r"""[#"']""", line[: mention.start])
                for package in self._packages(mention, line, sure=runs):
                    why = _why_by_command(mention, package) or ("" if runs else "alternative")
                    yield Instructed(package, path, number, "advice" if runs and mention.adds_to_project else why)

    def _packages(self, mention: Mention, text: str, *, sure: bool) -> Iterator[Package]:
        """In a sentence, a plain word after `npx` or `pip install` may be just the next word."""
        cued = not mention.install.installer.runs and _CUE.search(text[max(mention.start - 20, 0) : mention.start])
        for requirement in mention.requirements:
            try:
                package = npm_specifier(requirement) if mention.ecosystem == "npm" else pypi_dependency(requirement)
            except BadInput:
                continue
            name = package.id.partition(":")[2]
            is_known = name in self._imported or is_well_known(package.id) or is_project_tool(package.id)
            if (sure or cued or is_known or not requirement.isalpha()) and not _PLACEHOLDER.fullmatch(name.lower()):
                yield package

    def _why_stated(
        self, mention: Mention, package: Package, line: Line, document: Document, *, commented: bool
    ) -> str:
        before = line.text[: max(line.text.find(mention.text), 0)]
        if why := _why_by_command(mention, package):
            return why
        if not document.linked or (line.fence and line.fence not in _RUNNABLE_FENCES) or _FORBIDDEN.search(before):
            return "advice"
        if mention.ecosystem == "npm" and self._builds_an_app and not mention.is_global:
            return "advice"
        if (
            mention.ecosystem == "npm"
            and mention.install.installer.runs
            and self._is_anothers_program(mention.requirements[0])
        ):
            return "advice"
        if _FOR_THE_PROJECT.search(f"{line.lead} {line.text}") and mention.adds_to_project:
            return "advice"
        after = line.text[len(before) + len(mention.text) :] if line.fence is not None else ""
        if any(_OPTIONAL.search(text) for text in (before, after.lstrip(" #"), line.lead, line.headings)):
            return "alternative"
        # A guide's many install lines are there to choose from. What its examples import is pinned by those.
        is_aside = commented and line.fence in _SHELL_FENCES
        return "alternative" if is_aside or not (is_instructions(document.path) or mention.is_global) else ""


def _why_by_command(mention: Mention, package: Package) -> str:
    if mention.install.indexes and not is_well_known(package.id):
        return "unavailable"  # the same name on the registry's index could be anybody's
    scaffolds = mention.install.installer.runs and package.id.rpartition("/")[2].removeprefix("npm:").startswith(
        "create"
    )
    return "advice" if mention.is_for_development or scaffolds or is_project_tool(package.id) else ""


def _pieces(line: Line) -> Iterator[tuple[int, str, bool]]:
    """The parts of a line: where each starts, its text, and whether it is code."""
    if line.fence is not None and line.fence not in ("markdown", "md"):
        cut = comment.start() if (comment := _COMMENT.search(line.text)) else len(line.text)
        yield 0, line.text[:cut], line.fence in (*_SHELL_FENCES, "", "dockerfile", "yaml", "yml")
        yield cut, line.text[cut:], False
        return
    yield from ((span.start(2 if span[2] else 3), span[2] or span[3], True) for span in _SPAN.finditer(line.text))
    yield 0, _SPAN.sub(lambda span: " ; ".ljust(len(span[0])), line.text), False
