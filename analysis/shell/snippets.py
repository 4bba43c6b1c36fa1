"""Commands as instructions write them: with prompts, placeholders, sample output and prose in between."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ..code import NO_FACTS, CodeFacts, Script
from .commands import is_well_known
from .programs import BUILTINS
from .script import Walk
from .syntax import Syntax
from .words import COMPUTED, names

_PROMPT = re.compile(r"[ \t]*(?:\([\w.-]{1,40}\) )?(?:[\w.-]{1,40}@[\w.:~/-]{1,80})?[$%❯] +")
_FOLDER = re.compile(r"(?<!\$)\{\{?(?:base_?dir|skill_?(?:dir|root|path))\}\}?|<skill[-_ ]?(?:dir|root|path)>", re.I)
_FOLDER_VARIABLE = "${SKILL_DIR}"
_ANGLED = re.compile(
    r"(?<!<)<(?:[A-Za-z][\w ./:,@*'=-]{0,80}(?<![ -])|[\w.-]{1,30}(?:\|[\w.-]{1,30}){1,12}|\.\.\.)>",
)
_BRACED_OR_ELIDED = re.compile(
    r"""\$?\{\{[^{}\n$`;|&]{1,80}\}\} | (?<![$\w%@])\{[A-Za-z_][\w.-]{0,60}\}(?![<>])
    | (?<=[ ])\[-{0,2}[A-Za-z][\w <>=|.,-]{0,80}\](?=\s|$) | (?<![^\s"'=/])(?:\.\.\.|…)(?![^\s"'/])""",
    re.VERBOSE,
)
_MAY_HOLD_PLACEHOLDER = re.compile(r"[<{\[…]|\.\.\.")
_INLINE_CODE = re.compile(r"\b(?:python[\d.]{0,8}|node) -[cep] (?![\"']?\.\.\.)|\Z")
_HERE_BODY = re.compile(r"""(?<!<)<<-? ?['"]?\w[^\n]{0,400}\n|\Z""")
_TOKEN = re.compile(r"""\\.|(?<!\S)\#|(?<!<)<<-?[ ]?\\?['"]?([A-Za-z_]\w*)['"]?|['"]""")
_SEGMENT = re.compile(r"&&|\|\|?|;|\$\(")
_LEAD = re.compile(r"(?:(?:export )?[A-Za-z_]\w*=(?:\"[^\"]*\"|'[^']*'|[^\s\"']*) +|[!({] *|(?:if|then|do) )*")
_NAME = re.compile(r"[a-z][a-z0-9-]{1,40}")
_FLAG = re.compile(r"--?[A-Za-z][\w-]*(?:=.*)?")
_SCRIPT = re.compile(r".*\.(?:sh|py|mjs|js)")
_NOT_SHELL = re.compile(
    r"""\s*+(?:[A-Z][a-z']*+[,:]?[ ] | [a-z ]{1,80}[a-z]'(?:t|s|re|ll)[ ]  # a sentence
    | [\w -]{1,40}:(?:\s|$) | \w{1,40}[ ]++=[ ] | "\w{1,40}": | [\w.]{1,40}\((?!\))  # a label, data or another language
    | [^\x00-\x7f] | [-*+>|=]++[ ] | \d{1,9}[.)][ ] | //)  # output or a list""",
    re.VERBOSE,
)
_ENGLISH = names(
    """at bat cat clip code command comm convert cut date diff env exec file find fold go head host http https id
    install java less ln mail make more mount nice open parallel paste patch port R security service sleep snap sort
    source stat strings swift tail time timeout touch tree watch which zip node python bash sh ruby php expect bundle
    eval if then else do while until"""
)
_PROSE = names("a an and are as be by can for from has in into is must not of on or should that the to was will with")
_VERBS = names(
    """add build check create delete deploy exec get init install list login logs mod package pull push remove restart
    retrieve run search serve show start status stop sync test uninstall update validate"""
)


class Snippets:
    """Reads the commands of one document in order, since later ones use what earlier ones define."""

    def __init__(self, path: str, siblings: frozenset[str]) -> None:
        self._script = Script(path, b"", siblings)
        self._variables: set[str] = set()
        self._functions: set[str] = set()
        self._programs: set[str] = set()

    def exactly(self, code: str) -> CodeFacts:
        """For a command that the agent's host runs as it stands."""
        code = _FOLDER.sub(_FOLDER_VARIABLE, code)
        return Walk(self._script, code, Syntax(code), "hook").facts()

    def commands(self, code: str) -> CodeFacts:
        """For text that is marked as shell: every line that is not plainly something else."""
        facts = self._analyse(list(self._logical_lines(code, marked=True)))
        self._programs |= {need.capability.scope for need in facts.needs if need.capability.name == "shell.exec"}
        return facts

    def guesses(self, code: str) -> CodeFacts:
        """For unmarked text: only the lines that plainly are commands."""
        if not (commands := list(self._logical_lines(code, marked=False))):
            return NO_FACTS
        facts = self._analyse(commands)
        return replace(facts, needs=tuple(need for need in facts.needs if need.capability.name != "code.opaque"))

    def is_command(self, text: str) -> bool:
        first, *others = _SEGMENT.split(text[:2000])
        if self._starts_command(first, alone=not others):
            return True
        later = () if text.startswith("|") else others
        return bool(later) and any(self._starts_command(other, alone=True, sure=True) for other in later)

    def _starts_command(self, text: str, *, alone: bool, sure: bool = False) -> bool:
        lead = _LEAD.match(text := text.strip())
        program, *arguments = text[lead.end() if lead else 0 :].split() or [""]
        program = program.strip("\"'")
        if not arguments:
            return program.startswith("./") and program.endswith(".sh")
        if arguments[0][0] in "=:(→—–+" or arguments[0] in ("-", "->", "/") or _PROSE.intersection(arguments[:2]):
            return False
        flagged = "-" in text and any(map(_FLAG.fullmatch, arguments[:5]))
        if is_well_known(program) or program in self._programs or program in ("source", "eval"):
            if program not in _ENGLISH and (len(arguments) < 12 or flagged):
                return True
            concrete = any(char in word.rstrip(".") for word in arguments[:2] for char in "/.$~\"'<")
            return flagged or concrete or (not sure and arguments[0] in _VERBS)
        if program in BUILTINS:
            return program in ("echo", "printf") and (not alone or ">" in text or "$" in text)
        if _SCRIPT.fullmatch(program) and "/" in program:
            return flagged or program.startswith(("./", "$", "{")) or arguments[0][0] in '<"$'
        long_option = flagged and any(word.startswith("--") and _FLAG.fullmatch(word) for word in arguments[:3])
        is_subcommand = program in _PROSE or program.partition("-")[0] in _VERBS
        return not sure and long_option and bool(_NAME.fullmatch(program)) and not is_subcommand

    def _logical_lines(self, code: str, *, marked: bool) -> Iterator[tuple[int, str]]:
        """Each command with the lines that continue it, and the number of lines before it."""
        lines = code.split("\n")
        prompted = marked and any(_PROMPT.match(line) for line in lines)
        at = 0
        while at < len(lines):
            first = lines[at]
            if prompt := _PROMPT.match(first):
                first = first[prompt.end() :]
            trusted = (marked and not prompted) or (prompt and (marked or "$" in prompt[0]))
            if not first.strip() or not ((trusted and not _NOT_SHELL.match(first)) or self.is_command(first)):
                at += 1
                continue
            end = _end_of_command(lines, at)
            yield at, _filled("\n".join([first, *lines[at + 1 : end]]))
            at = end

    def _analyse(self, commands: list[tuple[int, str]]) -> CodeFacts:
        if not commands:
            return NO_FACTS
        code = _laid_out(commands)
        syntax = Syntax(code)
        if syntax.broken:  # a line of prose or output must not hide the commands around it
            commands = [kept for command in commands for kept in self._salvaged(*command)]
            syntax = Syntax(code := _laid_out(commands))
        walk = Walk(self._script, code, syntax, "instructions")
        walk.defined = self._variables
        self._functions |= walk.functions
        walk.functions = self._functions
        facts = walk.facts()
        self._variables |= walk.assigned()
        if facts.tracer and facts.tracer.understood:
            facts.tracer.understood = [range(at + 1, at + text.count("\n") + 2) for at, text in commands]
        return facts

    def _salvaged(self, at: int, text: str) -> list[tuple[int, str]]:
        if self.is_command(text.partition("\n")[0]) or not Syntax(text).broken:
            return [(at, text)]
        return [(number, line) for number, line in enumerate(text.split("\n"), at) if self.is_command(line)]


def _filled(command: str) -> str:
    """Marks placeholders as computed. Braces in inline code and here-documents belong to another language."""
    if not _MAY_HOLD_PLACEHOLDER.search(command):
        return command
    body = found.end() if (found := _HERE_BODY.search(command)) else len(command)
    head = _ANGLED.sub(COMPUTED, _FOLDER.sub(_FOLDER_VARIABLE, command[:body]))
    inline = found.end() if (found := _INLINE_CODE.search(head)) else len(head)
    return _BRACED_OR_ELIDED.sub(COMPUTED, head[:inline]) + head[inline:] + command[body:]


def _laid_out(commands: list[tuple[int, str]]) -> str:
    """Puts each command back on its own line."""
    parts, reached = [], 0
    for at, text in commands:
        parts += ["\n" * (at - reached), text]
        reached = at + text.count("\n")
    return "".join(parts)


def _end_of_command(lines: list[str], start: int) -> int:
    """The index after the last line of a command that backslashes, quotes or a here-document continue."""
    quote = delimiter = ""
    for at in range(start, len(lines)):
        for token in _TOKEN.finditer(lines[at]):
            if quote:
                quote = "" if token[0] == quote or (quote == "'" and token[0].endswith("'")) else quote
            elif token[0] == "#":
                break
            elif token[1]:
                delimiter = token[1]
            elif token[0] in "'\"":
                quote = token[0]
        if not quote and not lines[at].rstrip().endswith(("\\", "|", "&&")):
            if not delimiter:
                return at + 1
            return next((end + 1 for end in range(at + 1, len(lines)) if lines[end].strip() == delimiter), len(lines))
    return len(lines)
