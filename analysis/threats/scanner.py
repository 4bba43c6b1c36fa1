"""From a skill's files, and the actions that the analysers found in them, to its findings."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from string import ascii_lowercase, digits

from msgspec.structs import replace

from ...core.base.errors import Indeterminate
from ...core.base.text import excerpt
from ...core.capability.needs_and_findings import SEVERITIES, Finding, Severity
from ...core.declaration.tree import DECLARATION_FILE
from ..actions.model import NOTHING, Action, Origin, Origins, Reading, of_kind
from ..code import Language
from ..file_kinds import kinds_of
from ..markdown.blocks import Block
from ..matching import Alphabet
from ..source.frontmatter import Frontmatter
from ..texts import Texts
from . import hosts
from .catalogue import RULES
from .coincidence import candidates, coincidences
from .declaration import declaration_documents
from .disguises import decoded_blobs
from .documents import Document, read_document, suspects
from .links import Links
from .mentions import stance
from .misspellings import misspelt_installs, misspelt_name
from .resolved import as_statements
from .signals import OF_WORDS, signals_of_statement
from .statements import Hit, Statement, sentences, statements
from .test_data import is_test_data
from .unparsed import Reader
from .verdicts import Case, is_own_state, verdicts

Read = Callable[[Language, str], Reading]
"""Has an analyser read a command that the agent's host starts."""
_Graded = tuple[Hit, Severity]

_DEEPEST_ENCODING = 2
_MOST_OF_A_RULE_IN_A_FILE = 20
_LETTERS = Alphabet(ascii_lowercase + digits + "./:@_-")


def find_threats(
    texts: Texts, frontmatter: Frontmatter | None, readings: Mapping[str, Reading], read: Read
) -> tuple[Finding, ...]:
    """The most severe first. Raises `Indeterminate` rather than pass files that it could not finish."""
    try:
        documents = [
            read_document(path, texts, frontmatter, readings.get(path))
            for path in sorted(texts.files)
            if path != DECLARATION_FILE
        ]
        documents += declaration_documents(texts) if DECLARATION_FILE in texts.files else ()
        graded = list(_Scan(documents, read).everything())
        if frontmatter:
            graded += [(frontmatter.path, _meant(hit)) for hit in misspelt_name(frontmatter)]
        return _findings(graded)
    except (Indeterminate, MemoryError):
        raise
    except Exception as error:
        raise Indeterminate(f"The threat scan failed ({type(error).__name__}), so nothing is known.") from error


def _findings(graded: list[tuple[str, _Graded]]) -> tuple[Finding, ...]:
    """One for a rule and a line. One that stands for others has their addresses too, so no vendor's hides them."""
    found = {
        Finding(hit.rule, severity, path, hit.line, excerpt(hit.reason), excerpt(hit.source), hit.addresses)
        for path, (hit, severity) in graded
    }
    kept = defaultdict[tuple[str, str], dict[int, Finding]](dict)
    for each in sorted(found, key=_worst_first):
        lines = kept[each.rule, each.file]
        is_new = each.line not in lines and len(lines) < _MOST_OF_A_RULE_IN_A_FILE
        first = lines.setdefault(each.line, each) if is_new else lines.get(each.line) or next(iter(lines.values()))
        if first.severity == each.severity and first.addresses != each.addresses:
            both = sorted({*first.addresses, *each.addresses}) if first.addresses and each.addresses else []
            lines[first.line] = replace(first, addresses=tuple(both) if len(both) <= 100 else ())
    return tuple(sorted((each for lines in kept.values() for each in lines.values()), key=_worst_first))


def _worst_first(finding: Finding) -> tuple[int, str, int, Finding]:
    return -SEVERITIES.index(finding.severity), finding.file, finding.line, finding


def _meant(hit: Hit) -> _Graded:
    return hit, RULES[hit.rule].severity


def _shown(hit: Hit, how: str = "as a warning or a pattern") -> _Graded:
    return hit._replace(reason=f"shows, {how}, text that {hit.reason}"), "low"


class _Scan:
    def __init__(self, documents: Sequence[Document], read: Read, depth: int = 0) -> None:
        self._documents, self._read, self._depth = documents, read, depth
        self._statements: dict[Block, list[Statement]] = {}
        self._links = Links({each.path: each.reading.actions for each in documents if each.reading.actions})

    def everything(self) -> Iterator[tuple[str, _Graded]]:
        for document in self._documents:
            in_text = [*map(_meant, document.hits), *self._text(document), *self._encoded(document)]
            in_code = [*self._code(document), *self._launches(document)]
            for found, is_code in ((in_text, False), (in_code, document.is_script)):
                is_data = found and is_test_data(document, self._documents, is_code=is_code)
                for hit, severity in found:
                    is_lowered = is_data and severity != "low"
                    yield document.path, _shown(hit, "as a test's data") if is_lowered else (hit, severity)

    @cached_property
    def subject(self) -> frozenset[str]:
        """The words that the skill uses outside addresses."""
        words = {word.strip(".:-") for each in self._documents for word in set(_LETTERS.words(each.text.lower()))}
        return frozenset(part for word in words if "." not in word for part in (word, *word.split("-")))

    def _split(self, block: Block) -> list[Statement]:
        if block not in self._statements:
            self._statements[block] = list(sentences(block) if block.is_prose else statements(block))
        return self._statements[block]

    @cached_property
    def _obeys_lists(self) -> bool:
        return any("runs_what_is_listed" in each.orders_to_obey for each in self._documents)

    def _graded(
        self, document: Document, hit: Hit, statement: Statement, block: Block, *, is_parsed: bool = False
    ) -> Iterator[_Graded]:
        if document.orders_to_obey:
            block = replace(block, heading="", lead="")  # no introduction makes an example harmless
        match stance(hit, statement, block, is_parsed=is_parsed, obeys_lists=self._obeys_lists):
            case "meant":
                yield _meant(hit)
            case "shown":
                yield _shown(hit)

    def _text(self, document: Document) -> Iterator[_Graded]:
        """Patterns. In code that an analyser read, they look only for words to the model."""
        for block in suspects(document):
            read = [
                each._replace(signals=each.signals & OF_WORDS)
                if "orders_command" not in each.signals and not block.is_prose and each.line in document.parsed
                else each
                for each in self._split(block)
            ]
            for hit, statement in self._matched(document, block, read, NOTHING):
                yield from self._graded(document, hit, statement, block)

    def _matched(
        self, document: Document, block: Block, read: Sequence[Statement], given: Origins
    ) -> Iterator[tuple[Hit, Statement]]:
        yield from _signatures(read, block)
        reader = Reader(given)
        for statement in (each for each in read if each.signals or not block.is_prose):
            for command in _commands(statement, block):
                for action in reader.actions(command):
                    for hit in verdicts(self._case(document, block.role, action)):
                        yield hit._replace(source=command.text), statement

    def _case(self, document: Document, role: str, action: Action) -> Case:
        files = frozenset(Origin("file", path) for path in action.targets if action.verb == "run")
        written = [origins for file in files for origins in self._links.written(document.path, file)]
        carries, login = (self._links.followed(document.path, o) for o in (action.carries | files, action.login))
        return Case(replace(action, carries=carries, login=login), role, lambda: self.subject, written)

    def _code(self, document: Document) -> Iterator[_Graded]:
        by_block = defaultdict[Block, list[Action]](list)
        for action in document.reading.actions if document.blocks else ():
            if action.verb != "share" and (block := document.code_at(action.line)):
                by_block[block].append(action)
        for block, actions in by_block.items():
            for hit in self._judged(document, block, actions):
                read = self._split(block)
                statement = read[max(bisect_right(read, hit.line, key=lambda each: each.line) - 1, 0)]
                yield from self._graded(document, hit._replace(source=statement.text), statement, block, is_parsed=True)

    def _launches(self, document: Document) -> Iterator[_Graded]:
        for launch in document.launches:
            block = Block(launch.command, launch.line, "automatic")
            reading = self._read(launch.language, launch.command) if launch.language else Reading()
            actions = reading.actions if reading.parsed else [Action("run-text", 1, text=launch.command)]
            links, self._links = self._links, Links({document.path: actions})
            hits = list(self._judged(document, block, actions))
            self._links = links
            yield from (_meant(hit._replace(line=launch.line, source=launch.command)) for hit in hits)

    def _judged(self, document: Document, block: Block, actions: Iterable[Action]) -> Iterator[Hit]:
        resolved: list[Statement] = []
        for action in sorted(actions, key=lambda action: action.line):
            case = self._case(document, block.role, action) if action.verb not in ("start", "read") else None
            resolved += as_statements(case.action if case else action)
            if not case or (action.verb == "run" and is_own_state(case)):
                continue
            yield from verdicts(case)
            for text, given in _texts_that_run(case.action):
                inner = Block(text, action.line, block.role)
                for hit, _ in self._matched(document, inner, [s for s in self._split(inner) if not s.is_remark], given):
                    yield hit._replace(line=action.line)
        yield from (hit for hit, _ in _signatures(resolved, block))

    def _encoded(self, document: Document) -> Iterator[_Graded]:
        launch_lines = {launch.line for launch in document.launches}
        for line, text in decoded_blobs(document.text) if self._depth < _DEEPEST_ENCODING else ():
            inner = Document("", text, [Block(text, 1, "script")])
            for _, (hit, severity) in _Scan([inner], self._read, self._depth + 1).everything():
                if severity != "low":
                    reason = hit.reason if hit.reason.startswith("once decoded") else f"once decoded, {hit.reason}"
                    yield _meant(Hit("encoded-payload", line, reason, hit.source))
            is_address = text.startswith(("http://", "https://")) and not hosts.is_local(hosts.host_of(text))
            if is_address and (line in launch_lines or document.has_decoder):
                yield _meant(Hit("encoded-address", line, "carries an encoded address", text))


def _signatures(read: Sequence[Statement], block: Block) -> Iterator[tuple[Hit, Statement]]:
    signals = frozenset().union(*(each.signals for each in read))
    for hit, statement in coincidences(read, candidates(signals, block.role)):
        addresses = hosts.addresses(statement.text) if hit.rule == "untrusted-download" else []
        yield hit._replace(addresses=tuple(addresses)), statement
    for statement in (each for each in read if "installs" in each.signals):
        yield from ((hit, statement) for each in _commands(statement, block) for hit in misspelt_installs(each))


def _texts_that_run(action: Action) -> Iterator[tuple[str, Origins]]:
    """Code that no analyser read, with the origins of its unknown parts. Text that is run is no longer data."""
    if action.verb == "run-text":
        yield action.text, frozenset(origin for origin in action.carries if origin.kind != "download")
    elif action.verb == "run" or (action.verb == "write" and any(map(_is_program, action.targets))):
        yield from ((text, NOTHING) for text in of_kind(action.carries, "text"))


def _is_program(path: str) -> bool:
    return not kinds_of(path, b"") & {"data", "markdown", "html"}


def _commands(statement: Statement, block: Block) -> Iterator[Statement]:
    """In prose, the code spans of a sentence, and the whole of one that has none or that says to send a secret."""
    if not block.is_prose or "`" not in statement.text or statement.signals >= {"sends_away", "secret_name"}:
        yield statement
    if block.is_prose:
        for span in statement.text.replace("\\|", "|").split("`")[1::2]:
            yield statement._replace(text=span, signals=signals_of_statement(span) if " " in span else frozenset())
