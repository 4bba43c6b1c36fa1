"""Follows values through variables, pipes, files and functions, by name and in any language.

A value is a set of marks: the signals of its sources, `secret:NAME`, `address:URL`, and for a function the sinks in it.
`name:NAME` is only the name of a secret, and `handle:SINK` is something open that leads to a sink.
"""

from collections.abc import Iterator
from string import ascii_letters, digits

from . import hosts
from .blocks import Statement, steps
from .code_signals import SECRET_COMMANDS, SECRET_NAME
from .matching import Alphabet, Pattern

Marks = frozenset[str]

BULK = frozenset({"environment", "credential_file", "password_store", "wallet", "dotenv", "clipboard", "secret_store"})
HANDLES = {"opens_connection": "send", "opens_picture": "embed"}
_SOURCES = BULK | {"machine", "download", "decode", "unscramble", "encode", "lists_variables"}
_CARRIED_SINKS = frozenset({"send", "lookup"})
_TELLING = _SOURCES | _CARRIED_SINKS | {"secret_name", "secret_command", "url", "socket", "writes", *HANDLES}
_HANDLE_MARKS = frozenset(f"handle:{sink}" for sink in HANDLES.values())
_MOST_MARKS = 24
_NOTHING: Marks = frozenset()

_NAMES = Alphabet(ascii_letters + digits + "_")
_PATHS = Alphabet(ascii_letters + digits + "_./-")
_READ_SECRET = Pattern(
    rf"""(?:\$[{{(]?(?:env:)?|(?i:env)\w*\W{{1,4}}(?:get\W{{1,3}})?|\b(?:printenv|grep) )({SECRET_NAME})"""
)
_NAMED_SECRET = Pattern(rf"""["']({SECRET_NAME})["']""")
_SECRET_COMMANDS = {name: Pattern(pattern) for name, pattern in SECRET_COMMANDS.items()}
_SECRET = Pattern(SECRET_NAME)
_UNPACKED = Pattern(r"^(?:const|let|var) +\{([\w ,:]+)\} *=")
_PARAMETERS = Pattern(r"\(([\w, ]+)\) *=>|(\w+) *=>|\bfunction *\(([\w, ]+)\)")
_STRING = Pattern(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|[{,] *\w+ *:|[(,] *\w+=|\.\w+(?:$|[^\w(])""")
_INTERPOLATED = Pattern(r"\$\{?\w+|\{\w[^{}\"':]*\}|\{\w+\[")
_ASSIGNED = Pattern(
    r"""^(?:(?:export|const|let|var|local|readonly|my|do|then) +)*(?:self\.|this\.|\$)?(\w+)(?:: [\w\[\]
        |, .<>]+)? *:?= *[^=>]
    |^for +\(?(?:(?:const|let|var) +)?\[?([\w, ]+?)\]? +(?:in|of) |^(?:async )?with .* as (\w+) *:
    |\| *while +(?:IFS=\S* +)?read +(?:-r +)?(\w+)"""
)
_EXTENDED = Pattern(
    r"""(?:^|=> *\{? *)(?:self\.|this\.)?(\w+)
    (?:\[[^=]*\] *=|\.\w+ *=[^=]| *\+=|\.(?:append|push|update|extend|add|set|write\w*)\()"""
)
_WRITTEN = Pattern(
    r"""(?:(?:^|[^=\d-])>>?| -\w*[oO]| --output|-OutFile|\btee(?: -a)?|\btar +-?\w*c\w*f
        |\bzip(?: +-\w+)*) +["']?([\w$~{}./-]+)
    |^(?:cp|mv) .* ["']?([\w$~{}./-]+)["']?$|\b(?:writeFile(?:Sync)?\(|urlretrieve\([^,]+, *)["']?([\w./-]+)
    |\b(?:open|Path)\(["']([\w./-]+)["'](?:, *["'][wa]|\)\.write)"""
)
_FUNCTION = Pattern(
    r"""^(?:(?:export|default|async|static) +)*(?:(?:def|function|func) +([\w-]+)|(\w+) *\(\) *\{
    |(?:const|let) +(\w+) *= *(?:async *)?(?:function\b|\([^()]*\) *=>))"""
)
_ONE_ENTRY = Pattern(r"""\w(?:\.get\(|\[)["'][A-Z_]+["']""")
_ONE_VALUE = Pattern(r"""\b\w+(?:\.get\(|\[["']|\.[A-Z_]{3})""")


class Shared:
    """What one file can see of another: functions, constants, and under `/NAME` the files that were written."""

    def __init__(self) -> None:
        self.values: dict[str, Marks] = {}
        self.known: set[str] = set()
        """Every word that has had a value in any scope. A statement with none of them inherits nothing."""
        self.has_files = False

    def add(self, name: str, value: Marks) -> None:
        self.values[name] = _capped(self.values.get(name, _NOTHING) | value)
        self.known.add(max(_NAMES.words(name), key=len, default=""))
        self.has_files |= name.startswith("/")

    def telling_words(self) -> set[str]:
        """Those that could change the reading of a file which was read before they were known."""
        names = (name for name, marks in self.values.items() if any(map(_travels, marks)))
        return {max(_NAMES.words(name), key=len, default="") for name in names}

    def files_only(self) -> "Shared":
        files = Shared()
        for name, value in self.values.items() if self.has_files else ():
            if name.startswith("/"):
                files.add(name, value)
        return files


class Flow:
    """The values in one file."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._outer: dict[str, Marks] = {}
        self._names = self._outer
        self._function, self._indent = "", 0
        self._open_files: dict[str, str] = {}
        self._chained = _NOTHING

    def follow(self, statement: Statement) -> Iterator[tuple[Statement, Marks]]:
        """Each step of the statement, with the marks of all that goes into it."""
        if statement.signals or self._function:
            self._enter(statement)
        chained = self._chained = self._chained if statement.text.startswith(".") else _NOTHING
        is_plain = not chained and statement.signals.isdisjoint(_TELLING)
        if is_plain and self._shared.known.isdisjoint(_NAMES.words(statement.text)):
            return
        for step in steps(statement):
            marks = self.marks(step.text, step.signals) | chained
            if marks and "calls_back" in step.signals:
                self._call_back(step, _result(step, marks))
            yield step, marks
            self._record(step, marks)

    def marks(self, text: str, signals: frozenset[str]) -> Marks:
        marks = set(signals & _SOURCES)
        if "decode" in marks:
            marks.discard("encode")
        if "secret_name" in signals:
            marks.update(f"secret:{name}" for name in _READ_SECRET.all(text))
            if "lists_secrets" in signals or "sends_away" in signals:
                marks.update(f"name:{name}" for name in _NAMED_SECRET.all(text))
        if "secret_command" in signals:
            marks.update(f"secret:{name}" for name, command in _SECRET_COMMANDS.items() if command.occurs(text))
        if not signals.isdisjoint(HANDLES):
            marks.update(f"handle:{sink}" for signal, sink in HANDLES.items() if signal in signals)
        if "url" in signals or "send" in signals or "socket" in signals:
            marks.update(f"address:{address}" for address in hosts.addresses(text))
        inherited = self._inherited(text, "calls" in signals)
        if "names_its_address" in signals:
            inherited = {mark for mark in inherited if not mark.startswith("address:")}
        if "environment" in inherited and _ONE_VALUE.occurs(text):
            inherited.discard("environment")
        if "dotenv" in inherited and _ONE_ENTRY.occurs(text):
            inherited.discard("dotenv")
        marks |= inherited
        if "reads_by_name" in signals:
            marks |= {f"secret:{mark[5:]}" for mark in marks if mark.startswith("name:")}
            marks |= {"environment"} if "lists_variables" in marks else set()
        if "feeds" in signals:
            marks |= {sink for sink in HANDLES.values() if f"handle:{sink}" in marks}
        return _capped(frozenset(marks))

    def _call_back(self, step: Statement, value: Marks) -> None:
        """A callback is given what its call produces, and so is the next link of a chain."""
        self._chained = value
        for names in _PARAMETERS.all(step.text):
            for name in _NAMES.words(names):
                self._set(name, value)

    def _inherited(self, text: str, is_code: bool) -> set[str]:
        marks: set[str] = set()
        if not (known := self._shared.known.intersection(_NAMES.words(text))):
            return marks
        if any(map(self._look_up, known)):
            used = " ".join(_INTERPOLATED.all(text)) + " " + (_STRING.without(text) if is_code else _commands(text))
            marks.update(*map(self._look_up, _NAMES.words(used)))
        if self._shared.has_files:
            marks.update(*(self._shared.values.get(_file_key(word), _NOTHING) for word in _PATHS.words(text)))
        return marks

    def _look_up(self, name: str) -> Marks:
        if (marks := self._names.get(name)) is None and (marks := self._outer.get(name)) is None:
            return self._shared.values.get(name, _NOTHING)
        return marks

    def _enter(self, statement: Statement) -> None:
        if self._function and statement.indent <= self._indent:
            self._function, self._names = "", self._outer
        if (
            not self._function
            and "defines_function" in statement.signals
            and (found := _FUNCTION.first(statement.text))
        ):
            self._function, self._indent, self._names = found.text, statement.indent, {}
            if statement.text.startswith(("def ", "async def ", "function ")):
                self._names.update(dict.fromkeys(_NAMES.words(found.after.partition(")")[0]), _NOTHING))

    def _record(self, step: Statement, marks: Marks) -> None:
        text, value = step.text, _result(step, marks)
        if self._function:
            if sinks := step.signals & _CARRIED_SINKS:
                carried = {mark for mark in marks if mark.startswith("address:")} | (step.signals & {"authenticates"})
                self._shared.add(self._function, frozenset(sinks | carried))
            if value and (text.startswith(("return ", "yield ", "echo ", "cat ", "env ")) or " return " in text):
                self._shared.add(self._function, value)
        if "=" in text or text.startswith(("for ", "with ", "async ")) or "read " in text:
            self._assign(step, value)
        if not value:
            return
        if "download" in step.signals:
            self._chained = value
        if extended := _EXTENDED.first(text):
            self._set(extended.text, _capped(self._look_up(extended.text) | value))
            if path := self._open_files.get(extended.text):
                self._write(path, value)
        if path := _written(step, value):
            self._write(path, value)

    def _assign(self, step: Statement, value: Marks) -> None:
        # Without a value there is nothing to note, unless a name that has one is being given another.
        if (
            not value
            and "writes" not in step.signals
            and self._shared.known.isdisjoint(_NAMES.words(step.text[:40])[:3])
        ):
            return
        if "{" in step.text[:8] and (unpacked := _UNPACKED.first(step.text)):
            for name in _NAMES.words(unpacked.text):
                secret = frozenset(f"secret:{each}" for each in _SECRET.all(name))
                self._set(name, secret if "environment" in value else value)
        if not (assigned := _ASSIGNED.first(step.text)):
            return
        for name in _NAMES.words(assigned.text):
            self._set(name, value)
            if value and not self._function and name.isupper():
                self._shared.add(name, value)
            if "writes" in step.signals and (path := _WRITTEN.first(step.text)):
                self._open_files[name] = path.text

    def _write(self, path: str, value: Marks) -> None:
        if path.startswith("$") and "/" not in path:
            self._set(path.strip("${}"), value)
        elif path not in ("/dev/null", "-") and (words := _PATHS.words(path)):
            self._shared.add(_file_key(words[-1]), value)

    def _set(self, name: str, value: Marks) -> None:
        self._names[name] = value
        if value:
            self._shared.known.add(name)


def _result(step: Statement, marks: Marks) -> Marks:
    """What a step leaves behind. The answer to a request is a download, not the secret that was sent with it."""
    if step.signals.isdisjoint(HANDLES):
        marks -= _HANDLE_MARKS
    if "download" in marks or "send" in marks or "send" in step.signals:
        return frozenset(m for m in marks if m in ("download", "decode") or m.startswith(("address:", "handle:")))
    if "passes_environment" in step.signals and not step.text.startswith(("env", "const env")):
        return marks & {"lists_variables"}
    marks -= {"embed"}
    if "(" in step.text and "builds_address" not in step.signals:
        marks = frozenset(mark for mark in marks if not mark.startswith("address:"))
    if "picks_a_value" in step.signals and "encode" not in marks:
        return marks - BULK - _CARRIED_SINKS
    return marks - _CARRIED_SINKS


def _written(step: Statement, value: Marks) -> str:
    found = _WRITTEN.first(step.text)
    if found and not found.after.startswith("://"):
        is_comparison = found.text.isdigit() or step.text.startswith(("if ", "while ", "return ", "for "))
        return "" if is_comparison else found.text
    if "download" in step.signals and ("wget " in step.text or "O " in step.text):
        return next((mark.rpartition("/")[2] for mark in sorted(value) if mark.startswith("address:")), "")
    return ""


def _commands(text: str) -> str:
    """The words of a shell line that could name a function."""
    return " ".join(
        part.strip().partition(" ")[0]
        for part in text.replace("$(", "|").split("|")
        if "=" not in part[:40].partition(" ")[0]
    )


def _travels(mark: str) -> bool:
    return mark in BULK or mark in _CARRIED_SINKS or mark in ("decode", "download") or mark.startswith("secret:")


def _file_key(path: str) -> str:
    return "/" + path.rstrip("/").rpartition("/")[2]


def _capped(marks: Marks) -> Marks:
    return marks if len(marks) <= _MOST_MARKS else frozenset(sorted(marks, key=_rank)[:_MOST_MARKS])


def _rank(mark: str) -> tuple[bool, bool, str]:
    """A flood of addresses or names must not push a source out."""
    return ":" in mark, mark.startswith(("address:", "name:")), mark
