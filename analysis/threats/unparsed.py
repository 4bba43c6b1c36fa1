"""Actions in text that no analyser read, by pattern: prose, and languages such as PowerShell."""

from collections.abc import Iterator
from string import ascii_letters, digits

from ..actions.model import ENVIRONMENT, NOTHING, Action, Origin, Origins, encoded, one
from ..matching import Alphabet, Pattern, Signals
from . import hosts
from .code_signals import EVALUATES, PIPED_TO_INTERPRETER, SECRET_COMMANDS, SECRET_NAME, SECRET_PLACE
from .signals import KEY_IN_USE, signals_of_statement
from .statements import Statement

_SECRETS = frozenset(
    {"environment", "credential_file", "password_store", "key_search", "dotenv", "secret_store", "clipboard"}
    | {"secret_name", "secret_command", "machine"}
)
_RUNS = frozenset({"piped_to_interpreter", "evaluates", "makes_executable", "runs_file"})
_MEETINGS = (
    (_SECRETS, {"send", "sends_away", "lookup", "embed"}),
    ({"encode"}, {"lookup"}),
    ({"download", "decode", "hidden_temporary"}, _RUNS),
)
_PIPED, _EVALUATES, _PLACE = map(Pattern, (PIPED_TO_INTERPRETER, EVALUATES, SECRET_PLACE))
_READ_SECRET = Pattern(
    rf"""(?:\$[{{(]?(?:env:)?|(?i:env)\w*\W{{1,4}}(?:get\W{{1,3}})?|\b(?:printenv|grep) )({SECRET_NAME})"""
)
_NAMED_SECRET = Pattern(rf"""["'`]({SECRET_NAME})["'`]""")
_SECRET_COMMANDS = {name: Pattern(pattern) for name, pattern in SECRET_COMMANDS.items()}
_KEPT_AS = Pattern(
    r"""^(?:(?:const|let|var|my) +)?\$?(\w+) *:?= *[^=]|(?: -\w*[oO]|-OutFile| >) +["']?\S*?([\w.-]+)(?:["' ]|$)"""
)
_RUN_FILE = Pattern(r"""(?:^|&&|;) *(?:(?:sudo|nohup) +)?(?:chmod +\S+ +|[\w.-]+ +)?["']?([^\s"';]+)""")
_NAMES = Alphabet(ascii_letters + digits + "_.-")


def may_act(signals: Signals) -> bool:
    """Most text holds no source together with its sink."""
    return any(not signals.isdisjoint(sources) and not signals.isdisjoint(sinks) for sources, sinks in _MEETINGS)


def origins_in(text: str, signals: Signals) -> Origins:
    found: set[Origin] = {ENVIRONMENT} if "environment" in signals else set()
    if "credential_file" in signals or "password_store" in signals:
        found |= {Origin("file", path.lstrip("@=<\"'`(:, ")) for path in _PLACE.all(KEY_IN_USE.without(text))}
    if "secret_name" in signals:
        named = _NAMED_SECRET.all(text) if "sends_away" in signals else []
        found |= {Origin("variable", name) for name in (*_READ_SECRET.all(text), *named)}
    if "secret_command" in signals:
        found |= {Origin("variable", name) for name, command in _SECRET_COMMANDS.items() if command.occurs(text)}
    found |= {origin for signal, origin in _PLAIN.items() if signal in signals}
    if "download" in signals:
        found |= {Origin("download", address) for address in hosts.addresses(text) or [""]}
    return encoded(frozenset(found)) if "encode" in signals and "decode" not in signals else frozenset(found)


_PLAIN = {
    "dotenv": Origin("file", ".env"),
    "key_search": Origin("file", "~/**/id_rsa"),
    "secret_store": Origin("file", "/etc/kubernetes/admin.conf"),
    "machine": Origin("machine"),
    "clipboard": Origin("clipboard"),
    "decode": Origin("decoded"),
}


class Reader:
    """Reads statements in order. All that it remembers is which source a name was last given."""

    def __init__(self, given: Origins = NOTHING) -> None:
        self._given = given
        self._kept: dict[str, Origins] = {}

    def actions(self, statement: Statement) -> Iterator[Action]:
        text, line, signals = statement.text, statement.line, statement.signals
        found = self._origins(text, signals)
        addresses = tuple(hosts.addresses(text)) if found else ()
        if found and ("send" in signals or signals >= {"sends_away", "secret_name"}):
            is_login = "authenticates" in signals
            login = frozenset(o for o in found if is_login and (o.kind == "variable" or "uploads" not in signals))
            yield Action("send", line, addresses, found - login | found & {ENVIRONMENT}, login)
        if found and "lookup" in signals:
            yield Action("look-up", line, (text,), found)
        if found and "embed" in signals:
            yield Action("embed", line, addresses, found)
        if "piped_to_interpreter" in signals and (piped := _PIPED.first(text)):
            yield self._run(line, piped.before + piped.text[:1])
        elif "evaluates" in signals and (evaluated := _EVALUATES.first(text)):
            yield self._run(line, evaluated.text[-1] + evaluated.after, tuple(text.split('"')[1:2]))
        if found and (kept := _KEPT_AS.first(text)):
            is_answer = "download" in signals
            self._kept[kept.text] = frozenset(o for o in found if o.kind == "download" or not is_answer)
        for path in _RUN_FILE.all(text) if signals & {"makes_executable", "runs_file"} else ():
            yield Action("run", line, (path,), self._kept.get(path.rpartition("/")[2], NOTHING) | one("saved"))

    def _origins(self, text: str, signals: Signals) -> Origins:
        kept = (self._kept.get(name.partition(".")[0], NOTHING) for name in _NAMES.words(text)) if self._kept else ()
        return origins_in(text, signals).union(self._given, *kept)

    def _run(self, line: int, code: str, targets: tuple[str, ...] = ()) -> Action:
        own = self._origins(code, signals_of_statement(code)) - self._given
        return Action("run", line, targets, own)
