"""From shell code to what it needs."""

import re
from collections.abc import Mapping

from msgspec.structs import replace
from tree_sitter import Node

from ...core.base.text import decode_text
from ...core.declaration.tree import Files
from ..actions.shell import ShellActions
from ..code import CodeFacts, Script
from ..uses.flows import Flows, Value
from ..uses.shell import parts_of
from .commands import Commands
from .interpreters import Input
from .programs import BUILTINS
from .report import Report, Setting, Touch
from .syntax import Syntax, expands, last_command, line, text
from .values import Evaluator
from .variables import Variables, is_credential
from .words import COMPUTED, SKILL_ROOT, leading_options

_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_DUMPS_VARIABLES = re.compile(r"(?:export|declare|typeset)(?:\s+-[px]+)?")
_BACKQUOTED = re.compile(r"\\.|(?P<code>`[^`]+`)")
_EXPANSION = re.compile(r"\\.|(?P<code>`[^`]+`|\$\(.*)|\$\{?(?P<name>[A-Za-z_]\w*)", re.DOTALL)
_LONE_RETURN = re.compile(rb"\r(?![\n\0])")
_FOLDER_VARIABLE = re.compile(r"(?:[A-Z_]{1,40}_)?SKILL_(?:DIR|ROOT|PATH|HOME)|baseDir", re.IGNORECASE)
_FILLED_IN = ("ARGUMENTS", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_SESSION_ID", "PLUGIN_ROOT")
_OPTION_NAME = re.compile(r"^--?[\w-]+=")
_MOST_LIBRARIES = 16


def analyse_shell(script: Script, files: Files | None = None) -> CodeFacts:
    """With `files`, the functions and variables of the skill's files that the script sources count as its own."""
    code = decode_text(_LONE_RETURN.sub(b"_", script.data), script.path, lenient=True)  # to a shell, no line ending
    walk = Walk(script, code, Syntax(code))
    walk.include(files or {})
    return walk.facts()


class Walk:
    """One pass over a script, or over commands from a skill's instructions."""

    def __init__(self, script: Script, code: str, syntax: Syntax, setting: Setting = "script") -> None:
        self._syntax, self._variables = syntax, Variables(syntax)
        self._report = Report(script, code, setting)
        self._touches: dict[int, list[Touch]] = {}
        self.functions = _functions(syntax)
        self.defined: set[str] = set()
        """Variables that are set somewhere else."""
        self._given = _placeholders(syntax) if setting != "script" else {}
        self._values = Evaluator(syntax, self._variables, script.path, self._given)

    def assigned(self) -> set[str]:
        return set(self._variables.bindings)

    def include(self, files: Files) -> None:
        sourced = {
            self._report.own_file(words[1])
            for command in self._syntax.nodes("command")
            if text(command.child_by_field_name("name")) in ("source", ".")
            for words in self._values.commands(self._syntax.words(command))
            if len(words) > 1
        }
        for path in sorted(path for path in sourced if path and path in files)[:_MOST_LIBRARIES]:
            library = Syntax(decode_text(files[path].data, path, lenient=True))
            self.functions |= _functions(library)
            self.defined |= set(Variables(library).bindings)

    def facts(self) -> CodeFacts:
        report = self._report
        if self._syntax.broken:
            report.line = next(map(line, self._syntax.nodes("ERROR")), 1)
            report.opaque("does not parse as shell")
        self._statements()
        self._environment()
        self._overlooked()
        tracer = ShellActions(self._syntax, self._variables, self._values, self._touches, report.setting == "script")
        tracer.understood = [] if self._syntax.broken else [range(1, report.last_line + 1)]
        return replace(report.facts(), trace=self._addresses, tracer=tracer)

    def _statements(self) -> None:
        report, commands = self._report, Commands(self._report, self.functions)
        outer: list[tuple[int, str]] = []
        for node in self._syntax.nodes("command", "file_redirect", *_SUBSHELLS):
            while outer and outer[-1][0] <= node.start_byte:
                report.folder = outer.pop()[1]
            report.line, report.touches = line(node), self._touches.setdefault(node.id, [])
            if node.type in _SUBSHELLS:
                outer.append((node.end_byte, report.folder))
            elif node.type != "command":
                self._redirect(node)
            else:
                variants, inputs = self._values.commands(self._syntax.words(node)), self._inputs(node)
                for words in variants:
                    for stdin in (*inputs,) or (None,):
                        commands.run(words, stdin)
                if variants and variants[0][:1] in (["cd"], ["pushd"], ["popd"]):
                    report.folder = self._destination(variants)
            self._trace(node)
        report.touches = []

    def _addresses(self) -> Flows:
        """Any program may connect to a URL that it is started with."""
        flows = Flows(self._report.script.path, self._report.locate)
        for node in self._syntax.nodes("command"):
            for kind, program, arguments in self._touches.get(node.id, ()):
                if kind == "program" and program not in BUILTINS and program not in ("grep", "sed", "rg"):
                    urls = (_OPTION_NAME.sub("", word.partition(COMPUTED)[0]) for word in arguments)
                    flows.addresses.append((line(node), Value(tuple(url for url in urls if "://" in url))))
        return flows

    def _trace(self, node: Node) -> None:
        report = self._report
        for capability in dict.fromkeys(report.untargeted):
            report.use(capability, parts_of(capability, node, self._syntax, self._variables))
        report.untargeted.clear()

    def _destination(self, variants: list[list[str]]) -> str:
        operands = leading_options(variants[0][1:], ())[1]
        if len(variants) > 1 or variants[0][0] == "popd" or "-" in operands:
            return COMPUTED
        folder = self._report.located(operands[0]) if operands else "~"
        return folder if len(folder) < 400 else COMPUTED

    def _redirect(self, node: Node) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        target = node.child_by_field_name("destination")
        if target and target.type != "process_substitution":
            for path in self._values.strings(target):
                if not (operator.endswith("&") and path.rstrip("-").isdigit()):
                    self._report.path(path, "read" if operator.startswith("<") else "write")

    def _inputs(self, command: Node) -> list[Input]:
        if redirected := self._redirected_inputs(command):
            return redirected
        if not (writer := self._syntax.piped_from(command)):
            return []
        source = last_command(writer)
        inputs: list[Input] = []
        for words in self._values.commands(self._syntax.words(source)) if source else ():
            if source and words == ["cat"]:
                inputs += self._redirected_inputs(source) or [Input()]
            elif words[:1] == ["cat"] and len(words) == 2:
                inputs.append(Input(file=words[1]))
            elif words[:1] == ["echo"] and not any("\\" in word or word.startswith("-") for word in words):
                inputs.append(Input(" ".join(words[1:])))
            else:
                inputs.append(Input(download=next((word for word in words if "://" in word), "")))
        return inputs or [Input()]

    def _redirected_inputs(self, command: Node) -> list[Input]:
        for redirect in reversed(self._syntax.redirects(command)):
            if redirect.type == "heredoc_redirect" and (document := self._values.here_document(redirect)):
                return [Input(value, line(document[0])) for value in document[1]]
            if redirect.type == "herestring_redirect" and redirect.named_children:
                return [Input(value) for value in self._values.strings(redirect.named_children[-1])]
            if text(redirect).lstrip("0").startswith("<") and (file := redirect.child_by_field_name("destination")):
                return [Input(file=value) for value in self._values.strings(file) if value != "/dev/null"]
        return []

    def _environment(self) -> None:
        report = self._report
        for name, node in self._variables.reads():
            if name not in self._given and (name not in self.defined or is_credential(name)):
                report.line = line(node)
                report.need("env.read", name)
        for node in self._syntax.nodes("expansion", "declaration_command"):
            head = text(node).strip() if node.end_byte - node.start_byte < 300 else ""
            indirect = head.startswith("${!") and not head.endswith(("[@]}", "[*]}"))
            if indirect or _DUMPS_VARIABLES.fullmatch(head):
                report.line = line(node)
                report.need("env.read")
                self._trace(node)
                for name in self._values.named_by(node) if indirect else ():
                    report.need("env.read", name)

    def _overlooked(self) -> None:
        """Expansions that the grammar leaves as plain text: in patterns, defaults, here-documents and backquotes."""
        report = self._report
        for node in self._syntax.nodes("word", "regex", "extglob_pattern", "heredoc_body", "command_substitution"):
            if b"$" not in (data := node.text or b"") and b"`" not in data:
                continue
            report.line = line(node)
            if node.type == "command_substitution":
                if text(node.child(0)) == "`" and "\\`" in text(node):
                    report.embed("shell", text(node)[1:-1].replace("\\`", "`"))
            elif node.type != "heredoc_body" or expands(self._syntax.parent(node)):
                for found in (_BACKQUOTED if node.type == "heredoc_body" else _EXPANSION).finditer(text(node)):
                    if found.lastgroup == "name" and self._variables.inherited(found["name"], node):
                        report.need("env.read", found["name"])
                    elif found.lastgroup == "code":
                        report.embed("shell", f": {found['code']}")


def _functions(syntax: Syntax) -> set[str]:
    return {text(node.child_by_field_name("name")) for node in syntax.nodes("function_definition")}


def _placeholders(syntax: Syntax) -> Mapping[str, str]:
    """Variables that the agent or the reader replaces before the shell sees them."""
    used = {text(node) for node in syntax.nodes("variable_name")}
    folders = {name: SKILL_ROOT for name in used if _FOLDER_VARIABLE.fullmatch(name)}
    return {**dict.fromkeys(_FILLED_IN, COMPUTED), "0": COMPUTED, **folders}
