"""Where a script sets its variables, and which ones it inherits."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from .syntax import Syntax, text
from .words import names, split_options

_SHELL_OWN = names(
    """_ BASH BASHOPTS BASHPID COLUMNS COMPREPLY COPROC DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS
    HISTCMD HOSTNAME HOSTTYPE IFS LINENO LINES MACHTYPE MAPFILE OLDPWD OPTARG OPTERR OPTIND OSTYPE PIPESTATUS PPID PS1
    PS2 PS3 PS4 PWD RANDOM REPLY SECONDS SHELLOPTS SHLVL SRANDOM UID ZSH_VERSION BASH_ALIASES BASH_ARGC BASH_ARGV
    BASH_CMDS BASH_COMMAND BASH_LINENO BASH_REMATCH BASH_SOURCE BASH_SUBSHELL BASH_VERSINFO BASH_VERSION COMP_CWORD
    COMP_LINE COMP_WORDS"""
)
_READERS = {
    "read": names("-d -i -n -N -p -t -u"),
    "mapfile": names("-d -n -O -s -u -C -c"),
    "readarray": names("-d -n -O -s -u -C -c"),
    "getopts": names(""),
}
_CREDENTIAL = re.compile("TOKEN|SECRET|PASSW|CREDENTIAL|_KEY")
_MOST_COMPARED = 64
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Binding(NamedTuple):
    node: Node
    end: int
    """The byte from which the variable is set."""
    values: list[Node] | None = None
    """None when the value comes from outside the script."""
    appends: bool = False


def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name))


class Variables:
    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self.bindings: defaultdict[str, list[Binding]] = defaultdict(list)
        self._set: set[int] = set()
        for node in syntax.nodes("variable_assignment", "for_statement", "declaration_command", "command"):
            for name, binding in self._bindings(node):
                self.bindings[name].append(binding)
        for node in syntax.nodes("binary_expression", "expansion"):
            operator, target = text(node.child_by_field_name("operator")), node.named_child(0)
            if operator in ("=", ":=") and target and target.type == "variable_name":
                self.bindings[text(target)].append(Binding(node, node.end_byte))
                if node.type != "expansion":
                    self._set.add(target.id)

    def _bindings(self, node: Node) -> Iterator[tuple[str, Binding]]:
        if node.type == "command":
            yield from ((name, Binding(node, node.end_byte)) for name in _read_into(node))
        elif node.type == "declaration_command":
            for child in node.named_children:
                if child.type == "variable_name":
                    self._set.add(child.id)
                    if text(node.child(0)) not in ("export", "readonly"):
                        yield text(child), Binding(node, node.end_byte, [])
        elif target := node.child_by_field_name("variable" if node.type == "for_statement" else "name"):
            whole = target.type != "subscript"
            target = target.child_by_field_name("name") or target
            self._set.add(target.id)
            values = node.children_by_field_name("value")
            if node.type == "for_statement":
                yield text(target), Binding(node, (values or [target])[-1].end_byte, values or None)
            elif self._syntax.parent(node).type != "command":  # `A=1 program` sets nothing in the script
                yield text(target), Binding(node, node.end_byte, values if whole else None, text(node.child(1)) == "+=")

    def reads(self) -> Iterator[tuple[str, Node]]:
        """Each use of a variable that may still hold what the script inherited."""
        for node in self._syntax.nodes("variable_name"):
            name = text(node)
            used = node.id not in self._set and self._syntax.parent(node).type != "unset_command"
            if used and _NAME.fullmatch(name) and self.inherited(name, node):
                yield name, node

    def inherited(self, name: str, use: Node) -> bool:
        bindings = self.bindings.get(name, [])[:_MOST_COMPARED]
        return name not in _SHELL_OWN and not any(self._hides(name, binding, use) for binding in bindings)

    def _hides(self, name: str, binding: Binding, use: Node) -> bool:
        function = self._syntax.function_around(use)
        if binding.end > use.start_byte and function in (None, self._syntax.function_around(binding.node)):
            return False
        if not is_credential(name) or binding.values is None:
            return True
        block = self._syntax.parent(binding.node)  # a credential is hidden only by an assignment that surely runs
        if block.type == "declaration_command":
            block = self._syntax.parent(block)
        return block.start_byte <= use.start_byte <= block.end_byte


def _read_into(command: Node) -> list[str]:
    program = text(command.child_by_field_name("name"))
    if program != "printf" and program not in _READERS:
        return []
    arguments = [text(word).strip("\"'") for word in command.children_by_field_name("argument")]
    if program == "printf":
        return arguments[1:2] if arguments[:1] == ["-v"] else []
    return [value for option, value, _ in split_options(arguments, _READERS[program]) if not option]
