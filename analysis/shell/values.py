"""The values that a word can take. A variable may hold any value that the script gives it anywhere."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from tree_sitter import Node

from .syntax import SPACER, Syntax, expands, text
from .variables import Variables
from .words import COMPUTED, SKILL_ROOT

Values = tuple[str, ...]

_UNKNOWN: Values = (COMPUTED,)
_BREAK = "\0"
"""Where one word expands to several."""
_MOST_VALUES = 12
_LONGEST_VARIABLE = 8192
_DEEPEST = 24
_ESCAPE = re.compile(r"\\\n|\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r"\\\n|\\([$`\"\\])")
_HERE_ESCAPE = re.compile(r"\\([$`\\])")
_TABS = re.compile(r"^\t+", re.MULTILINE)
_BRACES = re.compile(r"\{([^{},\s]*,[^{}\s]*)\}")
_DEFAULTS = (":-", "-", ":=", "=")


class Evaluator:
    def __init__(self, syntax: Syntax, variables: Variables, path: str, given: Mapping[str, str]) -> None:
        self._syntax, self._variables = syntax, variables
        own = f"{SKILL_ROOT}/{path}"
        self._given = {"HOME": "~", "PWD": ".", "0": own, "BASH_SOURCE": own, **given}
        self._memo: dict[tuple[str, int], Values] = {}
        self._depth = 0
        self._calls: defaultdict[str, list[Node]] = defaultdict(list)
        for command in syntax.nodes("command"):
            self._calls[text(command.child_by_field_name("name"))].append(command)

    def commands(self, words: list[Node]) -> list[list[str]]:
        """Argument lists in which every value of every word appears at least once."""
        groups: list[list[Node]] = []
        for word in words:  # the grammar splits a word at a backslash that follows a quote
            if groups and groups[-1][-1].end_byte == word.start_byte:
                groups[-1].append(word)
            else:
                groups.append([word])
        choices = [self._fields(group) for group in groups]
        return [
            [field for values in choices for field in values[min(turn, len(values) - 1)]]
            for turn in range(max(map(len, choices), default=0))
        ]

    def strings(self, node: Node) -> Values:
        return tuple(value.replace(_BREAK, " ") for value in self._values(node))

    def named_by(self, indirect: Node) -> Values:
        """The variables that `${!name}` may read."""
        return tuple(
            name for value in self._variable(text(indirect.named_child(0)), indirect) for name in value.split(_BREAK)
        )

    def here_document(self, redirect: Node) -> tuple[Node, Values] | None:
        if not (body := next((child for child in redirect.named_children if child.type == "heredoc_body"), None)):
            return None
        values = self._interpolated(body, 0, _HERE_ESCAPE) if expands(redirect) else (text(body),)
        if any(child.type == "<<-" for child in redirect.children):
            values = tuple(_TABS.sub("", value) for value in values)
        return body, tuple(value.replace(_BREAK, " ").replace(SPACER, "") for value in values)

    def _fields(self, parts: list[Node]) -> list[list[str]]:
        word, values = parts[0], _joined(map(self._values, parts)) if parts[1:] else self._values(parts[0])
        if word.type == "concatenation" and not any(quote in text(word) for quote in "'\""):
            values = tuple(_expand_braces(value) for value in values)
        quoted = word.type in ("string", "raw_string")
        return [[field for field in value.split(_BREAK) if field or (quoted and not value)] for value in values]

    def _values(self, node: Node) -> Values:
        match node.type:
            case "word" | "number" | "extglob_pattern" | "regex" | "==" | "=~" if not node.named_child_count:
                return (_ESCAPE.sub(r"\1", word) if "\\" in (word := text(node)) else word,)
            case "raw_string":
                return (text(node)[1:-1],)
            case "ansi_c_string":
                return (_ansi_c(text(node)[2:-1]),)
            case "string":
                return self._interpolated(node, 1, _QUOTED_ESCAPE)
            case "concatenation":
                return _joined(self._values(child) for child in node.children)
            case "array":
                items = [child for child in node.named_children if child.type != "comment"]
                return _joined((self._values(child) for child in items), _BREAK)
            case "simple_expansion" | "expansion" | "command_substitution":
                return tuple(_BREAK.join(value.split()) for value in self._expansion(node))
        return _UNKNOWN

    def _interpolated(self, node: Node, quote: int, escape: re.Pattern[str]) -> Values:
        data, at, parts = node.text or b"", quote, []
        for child in node.named_children:
            if child.type not in ("string_content", "heredoc_content"):
                # The grammar counts blanks before an expansion as a part of it.
                start = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
                parts += [(escape.sub(r"\1", data[at:start].decode(errors="replace")),), self._expansion(child)]
                at = child.end_byte - node.start_byte
        return _joined([*parts, (escape.sub(r"\1", data[at : len(data) - quote].decode(errors="replace")),)])

    def _expansion(self, node: Node) -> Values:
        if self._depth > _DEEPEST or not node.named_child_count:
            return _UNKNOWN
        self._depth += 1
        try:
            return self._output(node) if node.type == "command_substitution" else self._parameter(node)
        finally:
            self._depth -= 1

    def _parameter(self, node: Node) -> Values:
        subject, *rest = node.named_children
        name = text(subject.child_by_field_name("name") or subject)
        if node.type not in ("simple_expansion", "expansion"):
            return _UNKNOWN
        if subject.type == "subscript" and name != "BASH_SOURCE" and not text(subject).endswith(("[@]", "[*]")):
            return _UNKNOWN
        values = self._variable(name, node)
        operator = "".join(map(text, node.children_by_field_name("operator")))
        if operator in _DEFAULTS:
            return _bounded([*values, *_joined(self._values(child) for child in rest)])
        if operator == "%" and text(node).endswith(("%/}", "%/*}")):
            return tuple(map(_folder, values) if text(node).endswith("*}") else (v.removesuffix("/") for v in values))
        return values if operator in ("", "?", ":?") else _UNKNOWN

    def _variable(self, name: str, use: Node) -> Values:
        if name in ("@", "*") or (name.isascii() and name.isdigit() and len(name) == 1 and name != "0"):
            return self._argument(name, use)
        outside = (self._given.get(name, COMPUTED),)
        if not self._variables.bindings.get(name):
            return outside
        if (name, 0) not in self._memo:
            self._memo[name, 0] = outside  # what a value that refers to itself sees
            self._memo[name, 0] = self._assigned(name)
        return _bounded([*self._memo[name, 0], *(outside if self._variables.inherited(name, use) else ())])

    def _assigned(self, name: str) -> Values:
        values: list[str] = []
        for binding in self._variables.bindings[name]:
            found = _UNKNOWN if binding.values is None else tuple(v for n in binding.values for v in self._values(n))
            if binding.node.type == "for_statement":
                found = tuple(field for value in found for field in value.split(_BREAK))
            if binding.appends:
                is_array = any(node.type == "array" for node in binding.values or ())
                found = _joined([tuple(values[:1]) or ("",), found, _UNKNOWN], _BREAK if is_array else "")
            values += [value if len(value) <= _LONGEST_VARIABLE else COMPUTED for value in found]
        return _bounded(value for value in values if value) or (("",) if values else _UNKNOWN)

    def _argument(self, name: str, use: Node) -> Values:
        """What the script's own calls pass to a function. It may have other callers, so that is never all."""
        if not (function := self._syntax.function_around(use)):
            return _UNKNOWN
        if (key := (name, function.id)) not in self._memo:
            self._memo[key] = _UNKNOWN
            found = [COMPUTED]
            for call in self._calls[text(function.child_by_field_name("name"))][: _MOST_VALUES * 4]:
                words = call.children_by_field_name("argument")
                words = words[int(name) - 1 : int(name)] if name.isdigit() else words
                found += _joined((self._values(word) for word in words), _BREAK)
            self._memo[key] = _bounded(value for value in found if 0 < len(value) <= _LONGEST_VARIABLE)
        return self._memo[key]

    def _output(self, substitution: Node) -> Values:
        """The few substitutions that scripts use to find themselves and their programs."""
        if substitution.named_child_count != 1:
            return _UNKNOWN
        node = substitution.named_children[0]
        changes_folder = node.type == "list" and text(node.named_children[-1]) in ("pwd", "pwd -P")
        while node.type in ("list", "redirected_statement") and (changes_folder or node.type != "list"):
            node = node.named_children[0]
        program, words = text(node.child_by_field_name("name")), node.children_by_field_name("argument")
        operands = [word for word in words if not text(word).startswith("-")]
        if node.type != "command" or len(operands) != 1:
            return (".",) if text(node) == "pwd" else _UNKNOWN
        if program == "dirname":
            return tuple(map(_folder, self._values(operands[0])))
        looks_up = program == "which" or (program == "command" and text(words[0]) == "-v")
        same = program == "cd" if changes_folder else looks_up or program in ("realpath", "readlink")
        return self._values(operands[0]) if same else _UNKNOWN


def _folder(path: str) -> str:
    return COMPUTED if COMPUTED in posixpath.basename(path) else posixpath.dirname(path) or "."


def _bounded(values: Iterable[str]) -> Values:
    unique = tuple(dict.fromkeys(values))
    return unique if len(unique) <= _MOST_VALUES else (*unique[: _MOST_VALUES - 1], COMPUTED)


def _joined(parts: Iterable[Values], separator: str = "") -> Values:
    rows: list[list[str]] = [[]]
    for part in parts:
        if len(part) == 1 or len(rows) * len(part) > _MOST_VALUES:
            for row in rows:
                row.append(part[0] if len(part) == 1 else COMPUTED)
        else:
            rows = [[*row, value] for row in rows for value in part]
    return tuple(separator.join(row) for row in rows) or _UNKNOWN


def _expand_braces(word: str) -> str:
    if len(word) > 512 or not (braces := _BRACES.search(word)):
        return word
    before, after = word[: braces.start()], _BRACES.sub(COMPUTED, word[braces.end() :])
    return _BREAK.join(before + choice + after for choice in braces[1].split(","))


def _ansi_c(body: str) -> str:
    if re.search(r"\\[^abfnrtvxuU0-7\\'\"]", body):
        return COMPUTED
    try:
        return body.encode("latin-1", "backslashreplace").decode("unicode_escape")
    except UnicodeDecodeError:
        return COMPUTED
