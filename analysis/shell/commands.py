"""What one command reaches, through any wrappers around it."""

import posixpath
import re
from collections.abc import Container
from functools import lru_cache

from .effects import apply_program
from .installs import MANAGERS, Install, package_name, read_install
from .interpreters import Input, apply_interpreter, interpreter
from .programs import BUILTINS, PROGRAMS, WRAPPERS, Wrapper
from .report import Report, Touch
from .words import COMPUTED, Words, known, leading_options, names

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PROGRAM = re.compile(r"[a-z0-9_][\w+.-]*(?<![.])|[\w.~$@+ -]*(?:/[\w.@+ -]+){2,}|[\w.~$@+-]+/[\w.@+-]+")
_EXPANDS = re.compile(r"[*?\[}]")
_SLASH_COMMAND = re.compile(r"/[a-z][\w:-]*")
_NOT_PROGRAMS = names("a an and are as at be by is it no not of on or so that the this to use via with you your")
_SCRIPT_RUNNERS = {".py": "python", ".js": "node", ".mjs": "node", ".ts": "tsx"}
_DEEPEST = 16


@lru_cache(maxsize=4096)
def is_well_known(name: str) -> bool:
    name = _base(name)
    return name in PROGRAMS or name in WRAPPERS or name in MANAGERS or name in ("find", "su") or bool(interpreter(name))


def _base(word: str) -> str:
    name = word.rpartition("/")[2].removesuffix(".exe")
    return "pip" if name == "pip3" else name


class Commands:
    def __init__(self, report: Report, functions: Container[str]) -> None:
        self._report, self._functions = report, functions

    def run(self, words: Words, stdin: Input | None, depth: int = 0) -> None:
        if not words or not words[0]:
            return
        if depth > _DEEPEST:
            self._report.need("shell.exec")
            return
        if depth == 0 and words[0] in self._functions and not is_well_known(words[0]):
            return
        if self._report.setting == "instructions" and _SLASH_COMMAND.fullmatch(words[0]):
            return
        if words[0] in BUILTINS:
            self._builtin(words[0], words[1:], stdin)
        else:
            self._start(words[0])
        self._effects(words, stdin, depth)

    def _start(self, program: str) -> None:
        report = self._report
        if "/" in program and (own := report.run_file(program, "itself")):
            report.need("shell.exec", f"./{own}")
        elif _EXPANDS.search(program) and report.setting != "instructions":
            report.need("shell.exec")
        elif report.setting != "instructions" or not known(program) or is_well_known(program) or _plausible(program):
            report.need("shell.exec", report.located(program) if "/" in program else program)

    def _effects(self, words: Words, stdin: Input | None, depth: int) -> None:
        name, arguments = _base(words[0]), words[1:]
        self._report.touches.append(Touch("program", name, tuple(arguments)))
        if wrapper := WRAPPERS.get(name):
            self.run(self._unwrap(name, wrapper, arguments), None if name == "xargs" else stdin, depth + 1)
        elif install := read_install([name, *arguments]):
            self._install(install, stdin, depth + 1)
        elif kind := interpreter(name):
            if (module := apply_interpreter(self._report, name, kind, arguments, stdin)) and depth < _DEEPEST:
                self._effects(module, stdin, depth + 1)
        elif name == "find":
            self._find(arguments, depth + 1)
        elif name == "su":
            self._report.need("system.admin")
            if "-c" in arguments[:-1]:
                self._report.embed("shell", arguments[arguments.index("-c") + 1])
        else:
            apply_program(self._report, name, arguments)

    def _unwrap(self, name: str, wrapper: Wrapper, arguments: Words) -> Words:
        options, rest = leading_options(arguments, wrapper.valued)
        given = dict(options)
        if wrapper.admin:
            self._report.need("system.admin")
        if name == "command" and given.keys() & {"-v", "-V"}:
            return ()
        start = next((at for at in range(wrapper.operands, len(rest)) if not _ASSIGNMENT.match(rest[at])), len(rest))
        rest = rest[start:]
        if name == "env" and (split := given.get("-S") or given.get("--split-string")):
            return [*split.split(), *rest]
        if name == "env" and not rest:
            self._report.need("env.read")
        if rest and (rest[0] == "-c" or (name in ("watch", "parallel") and " " in rest[0])):
            self._report.embed("shell", " ".join(rest[rest[0] == "-c" :]))
            return ()
        if name in ("xargs", "parallel") and rest:
            return [*(word.replace(given.get("-I") or "{}", COMPUTED) for word in rest), COMPUTED]
        return rest

    def _builtin(self, name: str, arguments: Words, stdin: Input | None) -> None:
        report = self._report
        if name == "eval":
            report.need("code.eval")
            report.embed("shell", " ".join(arguments))
        elif name in ("source", ".") and arguments and not report.run_file(arguments[0], "shell"):
            if arguments[0].endswith("/bin/activate"):  # a virtual environment
                report.load(arguments[0])
                return
            report.need("code.eval")
            report.path(arguments[0], "read")
            if stdin and arguments[0] == "/dev/stdin":
                report.embed("shell", stdin.text, stdin.line)
        elif name == "alias":
            for definition in arguments:
                if "=" in definition:
                    report.embed("shell", f"{definition.partition('=')[2]} $1")
        elif name == "trap" and len(rest := leading_options(arguments, ())[1]) > 1 and rest[0] != "-":
            if rest[0] not in self._functions:
                report.embed("shell", rest[0].replace(COMPUTED, "${1}"))
        elif (name == "set" and not arguments) or (name == "compgen" and {"-e", "-v"} & set(arguments)):
            report.need("env.read")

    def _find(self, arguments: Words, depth: int) -> None:
        arguments = [word for word in arguments if word not in ("-L", "-H", "-P")]
        count = next((at for at, word in enumerate(arguments) if word.startswith(("-", "(", "!"))), len(arguments))
        for folder in arguments[:count] or ["."]:
            self._report.path(folder, "read", tree=True)
            if "-delete" in arguments:
                self._report.path(folder, "write", tree=True)
        command: list[str] | None = None
        for word in [*arguments[count:], ";"]:
            if command is None:
                command = [] if word in ("-exec", "-execdir", "-ok", "-okdir") else None
            elif word in (";", "+"):
                self.run(command, None, depth)
                command = None
            else:
                command.append(word.replace("{}", COMPUTED))

    def _install(self, install: Install, stdin: Input | None, depth: int) -> None:
        report, installer = self._report, install.installer
        for package in install.packages:
            name = package_name(installer.ecosystem, package)
            report.load(name, f"{installer.ecosystem}:{name}" if installer.ecosystem and not install.indexes else "")
        for manifest in install.manifests:
            report.load(report.own_file(manifest) or manifest)
        for address in (*install.indexes, *install.packages):
            if "://" in address:
                report.address(address)
        # In instructions, code.load says it all: an install step must not earn a skill access to every host.
        if report.setting == "script" and (install.packages or install.manifests or not installer.runs):
            report.need("net.egress")
            if not installer.runs:
                report.need("fs.write")
        if not (command := install.command) or depth > _DEEPEST:
            return
        if installer.fetches:
            self._effects([package_name(installer.ecosystem, command[0]), *command[1:]], stdin, depth)
        elif runner := "python" if command[0] == "-" else _SCRIPT_RUNNERS.get(posixpath.splitext(command[0])[1]):
            self._effects([runner, *command], stdin, depth)
        else:
            self.run(command, stdin, depth)


def _plausible(program: str) -> bool:
    """Whether the first word of a line in a shell fence is a program, and not prose or output."""
    named = len(program) < 200 and _PROGRAM.fullmatch(program) and any(char.isalpha() for char in program)
    return bool(named) and program not in _NOT_PROGRAMS
