"""From a skill's files to everything that they need."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from ..core.base.errors import Indeterminate
from ..core.base.limits import Limits
from ..core.base.text import excerpt
from ..core.capability.capabilities import Capability
from ..core.capability.needs_and_findings import Finding, Import, Need, SkillFacts
from ..core.capability.uses import Use
from ..core.declaration.tree import Files
from ..core.declaration.windows_names import windows_lints
from .actions.model import Reading
from .actions.skill import Piece, SkillActions
from .auto_start import auto_started
from .code import NO_FACTS, CodeFacts, Embedded, Language, Run, Script
from .containers import html_code, notebook_code, package_scripts
from .file_kinds import Kind, is_binary, kinds_of, reads_as_script, shebang_kind
from .javascript.script import analyse_javascript
from .markdown.passages import Passage, passages
from .python.script import analyse_python
from .saving import saved_through_packages
from .shell.script import analyse_shell
from .shell.snippets import Snippets
from .shell.words import COMPUTED, pattern
from .source.frontmatter import Frontmatter, read_frontmatter
from .texts import Texts
from .threats.scanner import find_threats
from .uses.skill import PLACEHOLDER, SkillUses

ANALYSER_VERSION = "13"
"""Raise it with any change that can alter the facts of the same files."""

_DEEPEST_EMBEDDING = 6
_Located = TypeVar("_Located", Need, Import, Use)


def analyse_skill(files: Files, limits: Limits, with_uses: bool = True, texts: Texts | None = None) -> SkillFacts:
    """Raises `BadInput` when SKILL.md is missing or its frontmatter is broken, `Indeterminate` for a failed scan.

    Give the `texts` of the same files to share them with `discover`.
    """
    frontmatter, texts = read_frontmatter(files, limits), texts or Texts(files)
    analysis = _Analysis(texts, limits, SkillUses(files) if with_uses else None)
    analysis.auto_started(frontmatter)
    analysis.files()
    return SkillFacts(
        description=frontmatter.description,
        license=frontmatter.license,
        needs=_first_of_each(analysis.needs, lambda need: (need.capability, need.file, need.package)),
        imports=_first_of_each(analysis.imports, lambda found: (found.ecosystem, found.module, found.file)),
        saves=tuple(saved_through_packages(texts, analysis.imports)),
        lints=(*frontmatter.lints, *windows_lints(files)),
        findings=find_threats(texts, frontmatter, analysis.readings, analysis.read_command),
        uses=analysis.uses.finish(analysis.needs, analysis.imports) if analysis.uses else (),
    )


def configuration_findings(files: Files, limits: Limits) -> tuple[Finding, ...]:
    """Of MCP configurations that belong to no skill."""
    return find_threats(texts := Texts(files), None, {}, _Analysis(texts, limits, None).read_command)


def _first_of_each(items: Iterable[_Located], key: Callable[[_Located], Any]) -> tuple[_Located, ...]:
    return tuple(sorted({key(item): item for item in sorted(items, reverse=True)}.values()))


class _Analysis:
    def __init__(self, texts: Texts, limits: Limits, uses: SkillUses | None) -> None:
        self.uses = uses
        self.needs: list[Need] = []
        self.imports: list[Import] = []
        self._texts, self._files, self._limits, self._siblings = texts, texts.files, limits, frozenset(texts.files)
        self._queue: list[tuple[str, Kind]] = []
        self._queued: set[tuple[str, Kind]] = set()
        self._lines: dict[str, list[str]] = {}
        self._embedded_bytes = 0
        self.readings: dict[str, Reading] = defaultdict(Reading)
        self._commands: dict[str, Reading] = defaultdict(Reading)
        """Of the commands that the agent's host starts."""
        self._actions = SkillActions(limits.source_bytes)

    def auto_started(self, frontmatter: Frontmatter) -> None:
        for found in auto_started(self._files, frontmatter, self._limits):
            if isinstance(found, Need):
                self.needs.append(found)
            else:
                command, path, line = found
                self.readings[path].started.append((command, line))
                self._take(path, partial(Snippets(path, self._siblings).exactly, command), line, source=command)

    def read_command(self, language: Language, command: str) -> Reading:
        """One that only the threat scan found, such as an MCP server's outside a plugin, adds no need."""
        if command not in self._commands:
            alone = _Analysis(Texts({}), self._limits, None)
            as_code = partial(alone._embedded, "", Embedded(language, command, 1), 0)
            as_command = partial(Snippets("", frozenset()).exactly, command)
            alone._take("", as_command if language == "shell" else as_code, source=command)
            self._commands[command] = alone._commands[command]
        return self._commands[command]

    def files(self) -> None:
        for path, file in sorted(self._files.items()):
            for kind in sorted(kinds_of(path, file.data)):
                self._enqueue(path, kind)
        for path, kind in self._queue:  # grows as commands are found to run files
            self._embedded_bytes = 0
            self._take(path, partial(self._file, path, kind), is_script=kind in (*get_args(Language), "tsx"))
        self._actions.finish()

    def _enqueue(self, path: str, kind: Kind) -> None:
        if (path, kind) not in self._queued:
            self._queued.add((path, kind))
            self._queue.append((path, kind))

    def _file(self, path: str, kind: Kind) -> CodeFacts:
        file = self._files[path]
        if kind == "native":
            return CodeFacts(needs=(Need(Capability("code.native"), path, 1, "machine code"),))
        if kind == "other":
            return _opaque(path, "code, or an archive that could hold code, with no analyser")
        if kind == "data" and (not file.executable or is_binary(file.data)):
            return NO_FACTS
        if len(file.data) > self._limits.source_bytes:
            return _opaque(path, f"past {self._limits.describe('source_bytes')}")
        if kind in (*get_args(Language), "tsx"):
            return self._script(Script(path, file.data, self._siblings), kind)
        return self._text(path, kind, self._texts.text(path))

    def _text(self, path: str, kind: Kind, text: str) -> CodeFacts:
        match kind:
            case "markdown":
                snippets = Snippets(path, self._siblings)
                for passage in passages(self._texts.markdown(text)):
                    self._passage(path, passage, snippets)
                return snippets.guesses(text) if self._files[path].executable else NO_FACTS
            case "html":
                return html_code(path, text)
            case "component":
                facts = html_code(path, text)
                return replace(facts, needs=facts.needs + _opaque(path, "a template with code in its markup").needs)
            case "notebook":
                return notebook_code(text)
            case "manifest":
                return package_scripts(text)
        if not reads_as_script(path, text):  # data that was saved with an executable bit
            return Snippets(path, self._siblings).guesses(text)
        return CodeFacts(runs=(Run(path, "shell"),))

    def _script(self, script: Script, kind: Kind) -> CodeFacts:
        match kind:
            case "python":
                return analyse_python(script)
            case "javascript" | "typescript" | "tsx":
                return analyse_javascript(script, kind)
        return analyse_shell(script, self._files)

    def _passage(self, path: str, passage: Passage, snippets: Snippets) -> None:
        style, code, line = passage
        if style in ("python", "javascript", "typescript", "tsx"):
            self._take(path, partial(self._example, path, code, style), line)
            return
        if style == "foreign":
            if self.uses:
                self.uses.unread_passage(path, line, code)
            self._take(path, partial(_opaque, path, "commands for a shell with no analyser"), line)
        if style == "exact":
            self.readings[path].started.append((code, line))
        read = {"exact": snippets.exactly, "shell": snippets.commands}.get(style, snippets.guesses)
        is_span = "\n" not in code  # what a sentence says of it counts, so it is judged with the prose
        self._take(path, partial(read, code), line, acts=not is_span and style != "exact")

    def _example(self, path: str, code: str, kind: Kind) -> CodeFacts:
        """An example is often a fragment, and its relative imports name files in the reader's own project."""
        facts = self._script(Script(path, code.encode(), self._siblings), kind)
        return replace(facts, needs=tuple(need for need in facts.needs if not _is_fragmentary(need.capability)))

    def _take(
        self,
        path: str,
        analyse: Callable[[], CodeFacts],
        line: int = 1,
        depth: int = 0,
        source: str = "",
        *,
        is_script: bool = False,
        acts: bool = True,
    ) -> None:
        """Records the facts of code that begins at `line` of the file, and of the code that it embeds."""
        try:
            facts = analyse()
            flows = facts.trace() if self.uses and facts.trace else None
        except (MemoryError, Indeterminate):
            raise
        except Exception as error:  # no input may turn a fault in an analyser into "needs nothing"
            facts, flows = _opaque(path, f"could not be analysed ({type(error).__name__})"), None
        if facts is NO_FACTS:
            return
        if self.uses:
            place = partial(self._placed, path=path, first_line=line, source=source, embedded=depth > 0)
            self.uses.add(facts.uses, flows, place, whole_file=(line, depth, source) == (1, 0, ""))
        if facts.tracer and is_script:
            self._actions.add_script(Piece(facts.tracer, self.readings[path]), len(self._files[path].data))
        elif facts.tracer and acts:
            reading = self._commands[source] if source else self.readings[path]
            is_verbatim = not depth or (depth == 1 and path.lower().endswith((".html", ".htm")))
            self._actions.add_fragment(Piece(facts.tracer, reading, 1 if source else line, is_verbatim))
        for need in facts.needs:
            widened = replace(need, capability=_widened(need.capability))
            self.needs.append(self._placed(widened, path, line, source, embedded=depth > 0))
        self.imports += [self._placed(found, path, line, source, embedded=depth > 0) for found in facts.imports]
        for run in facts.runs:
            self._run(run)
        for inner in facts.embedded:
            start = line if source else line + inner.line - 1
            self._take(path, partial(self._embedded, path, inner, depth), start, depth + 1, source, acts=acts)

    def _embedded(self, path: str, inner: Embedded, depth: int) -> CodeFacts:
        self._embedded_bytes += len(inner.code)
        if depth >= _DEEPEST_EMBEDDING or self._embedded_bytes > 2 * self._limits.source_bytes:
            return _opaque(path, "too much code inside other code")
        return self._script(Script(path, inner.code.encode(errors="replace"), self._siblings), inner.language)

    def _run(self, run: Run) -> None:
        data, self.readings[run.path].is_run = self._files[run.path].data, True
        kinds = kinds_of(run.path, data)
        if run.language == "itself":
            if not shebang_kind(data) and not kinds & {"native", "other", "python", "javascript", "typescript"}:
                self._enqueue(run.path, "shell")
        elif not (run.language in ("javascript", "typescript") and kinds & {"javascript", "typescript", "tsx"}):
            self._enqueue(run.path, run.language)

    def _placed(self, item: _Located, path: str, first_line: int, source: str, *, embedded: bool) -> _Located:
        if source:
            return replace(item, file=path, line=first_line, source=excerpt(source))
        is_synthetic = embedded or COMPUTED in item.source  # text that an analyser put together is no evidence
        if first_line == 1 and item.line == 1 and not is_synthetic:
            return item
        if path not in self._lines:
            self._lines[path] = self._texts.text(path).split("\n")
        lines = self._lines[path]
        line = min(first_line + item.line - 1, len(lines))
        return replace(item, line=line, source=excerpt(lines[line - 1]) if is_synthetic else item.source)


def _opaque(path: str, reason: str) -> CodeFacts:
    return CodeFacts(needs=(Need(Capability.of("code.opaque", path), path, 1, reason),))


def _widened(capability: Capability) -> Capability:
    """What an analyser took for a literal may be a placeholder, or a part that the outer code computes."""
    if COMPUTED not in capability.scope and not PLACEHOLDER.search(capability.scope):
        return capability
    return (
        Capability.of("code.load", pattern(capability.scope))
        if capability.name == "code.load"
        else capability.unscoped()
    )


def _is_fragmentary(capability: Capability) -> bool:
    relative = capability.name == "code.load" and capability.scope.startswith((".", "@/", "~/", "#", "$"))
    return relative or capability.name == "code.opaque"
