"""From calls to actions, alike for Python and JavaScript. Each language says what its nodes and calls are."""

import posixpath
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ...core.capability.capabilities import Capability
from ..locations import is_secret
from ..shell.variables import is_credential
from ..shell.words import COMPUTED, names
from ..uses.flows import Key, Slot
from .flows import FlowTracer
from .model import (
    ENVIRONMENT,
    NOTHING,
    Action,
    Kind,
    Origin,
    Origins,
    encoded,
    in_place_of,
    is_open_command,
    merged,
    of_kind,
    one,
    picked,
)
from .tracer import Place, Trace

Does = Literal[
    "request", "connect", "socket", "look-up", "read", "list", "open", "write", "delete", "variable", "command",
    "program", "code", "unpickle", "clipboard", "start",
]  # fmt: skip
"""`connect`, `socket` and `open` give something to write to. `start` is a call that a command line says as well."""


class Effect(Struct, frozen=True, gc=False):
    does: Does
    subject: Any = None
    """The argument that says to what."""
    texts: tuple[str, ...] = (COMPUTED,)


class Call(Struct, frozen=True):
    line: int
    word: str
    """The last word of what is called."""
    receiver: Any
    arguments: Sequence[Any]
    named: Mapping[str, Any]
    effects: Sequence[Effect] = ()
    is_own: bool = False
    """Whether this file defines it."""
    is_standard: bool = False
    """The language's own functions return something made of their arguments. Of a library's, that is not known."""

    @property
    def given(self) -> list[Any]:
        return [*self.arguments, *self.named.values()]

    def passed(self, slot: Slot) -> list[Any]:
        if isinstance(slot, int):
            return list(self.arguments[slot : slot + 1])
        return self.given if slot in ("*args", "**kwargs") else [self.named.get(slot), self.named.get("**")]


_DECODES = names(
    """b64decode urlsafe_b64decode standard_b64decode b32decode b16decode b85decode a85decode decodebytes a2b_base64
    a2b_hex unhexlify fromhex atob"""
)
_ENCODES = names(
    """b64encode urlsafe_b64encode standard_b64encode b32encode b16encode b85encode encodebytes b2a_base64 hexlify hex
    btoa encrypt"""
)
_UNSCRAMBLES = names("decompress decrypt gunzipSync inflateSync unzipSync brotliDecompressSync")
_SERIALISES = names("dumps dump safe_dump stringify urlencode")
_PICKS = names("split rsplit partition rpartition match search findall group removeprefix get pop find substring")
_PASSES = names(
    """join format replace concat compress quote quote_plus then map flatMap reduce pack packb loads parse safe_load
    pipe read decode encode str dict list"""
).union(_DECODES, _ENCODES, _UNSCRAMBLES, _SERIALISES)
_FORGETS = names(
    """len bool int float isinstance hasattr any all exists is_file is_dir isfile isdir existsSync stat statSync
    getsize startswith endswith startsWith endsWith includes indexOf test has some every count digest hexdigest sign
    keys Boolean Number parseInt"""
)
_MACHINE = names("gethostname getfqdn getlogin getuser uname hostname userInfo")
_SENDS = names(
    "write send sendall sendto send_message sendmail storbinary request end post put add_header setRequestHeader"
)
_WRITES = names("write writelines writestr add end")
_COPIES = names("dump safe_dump copyfileobj pipe pipeline print")
_PRINTS = names("print log error warn info pprint")
_EMBEDS = names("putpixel putdata add_text hide")
_RUNS = names("exec execSync exec_command system run_command runCommand run_shell")
_HEADERS = names("headers auth Authorization")
_NOT_SENT = names("cert verify key ca agent httpsAgent timeout signal context filename")
_HANDLES: tuple[Kind, ...] = ("connection", "opened")
MUTATORS = names("append extend add update insert setdefault push unshift set write connect")
NOTABLE = frozenset({"dup2", "endswith", "endsWith"}).union(
    _SERIALISES, _SENDS, _WRITES, _COPIES, _PRINTS, _EMBEDS, _RUNS
)
"""Calls that can be an action though they need no capability."""
TRANSFORMS = _DECODES | _UNSCRAMBLES
_FOLLOWED: tuple[Does, ...] = ("request", "connect", "socket", "look-up", "code", "unpickle", "clipboard")


class CallTracer(FlowTracer):
    def __init__(self, path: str, needs: Iterable[Capability]) -> None:
        super().__init__(path)
        self.reads_secrets = any(
            need.name == "secret.read" or need == "env.read" or (need.name == "env.read" and is_credential(need.scope))
            for need in needs
        )

    @abstractmethod
    def acting(self) -> Iterable[Any]:
        """The calls that its analyser resolved, and those whose name says enough."""

    @abstractmethod
    def call(self, node: Any) -> Call: ...

    @abstractmethod
    def texts(self, node: Any) -> tuple[str, ...]: ...

    @abstractmethod
    def variable(self, node: Any) -> str:
        """Its name, if it is one."""

    @cached_property
    def _acting(self) -> list[tuple[Any, Call]]:
        return [(node, self.call(node)) for node in self.acting()]

    @cached_property
    def _has_source_or_sink(self) -> bool:
        return self.reads_secrets or any(
            call.word in TRANSFORMS or any(map(_is_worth_following, call.effects)) for _, call in self._acting
        )

    @cached_property
    def _follows(self) -> bool:
        """Most code only reads and writes the files that it is given, and its flows are never worked out."""
        return any(each._has_source_or_sink for each in (self, *self.linked))

    def reaching(self, *nodes: Any) -> Origins:
        return super().reaching(*nodes) if self._follows else NOTHING

    def actions(self) -> Iterator[Action]:
        for node, call in self._acting:
            for effect in call.effects:
                yield from self._effect(node, call, effect)
            if call.word in NOTABLE:
                yield from self._through_handle(node, call)
                yield from () if call.effects or call.is_own else self._by_name(call)

    def entry(self, container: Origins, key: Any) -> Trace:
        """`container[key]`."""
        known = [text for text in self.texts(key) if COMPUTED not in text]
        found = NOTHING.union(*(picked(container, text) for text in known)) if known else picked(container)
        return found | ({ENVIRONMENT} & (yield [key])) if ENVIRONMENT in container else found

    def _variables(self, key: Any, texts: Iterable[str]) -> Trace:
        """A name that came out of the environment stands for every name in it."""
        named = {Origin("variable", text) for text in texts if COMPUTED not in text}
        return named | ({ENVIRONMENT} & (yield [key]))

    def result(self, call: Call, functions: Sequence[Hashable] = ()) -> Trace:
        """`functions` are what the callee may go by in the flows."""
        found: set[Origin] = set()
        for effect in call.effects:
            found.update((yield from self._made(effect)))
        results = [Key("result", name) for name in functions if not call.effects]
        defined = [Place(holder, key) for key in results for holder in self.holders(key)]
        for origin in sorted((yield defined)):
            # Of its own arguments, only this call's are returned.
            slots = [key.slot for key in self.parameter(origin) if key.name in functions]
            passed = [node for slot in slots for node in call.passed(slot)]
            found |= in_place_of(origin, (yield passed)) if slots else {origin}
        return found if call.effects or defined else (yield from self._computed(call))

    def _computed(self, call: Call) -> Trace:
        word = call.word
        if word in _FORGETS:
            return NOTHING
        if word in _MACHINE and not call.arguments:
            return one("machine")
        if word in ("input", "getpass"):
            return {Origin("answer", text) for node in call.given[:1] for text in self.texts(node)}
        found = yield [call.receiver]
        if word in ("get", "pop") and call.arguments:
            return {*(yield from self.entry(found, call.arguments[0])), *(yield call.arguments[1:])}
        if call.is_standard or word in _PASSES:
            found |= {origin for origin in (yield call.given) if origin.kind not in _HANDLES}
        found = merged(found)
        if word in _DECODES or word in _UNSCRAMBLES:
            return found | one("decoded" if word in _DECODES else "unscrambled")
        return encoded(found) if word in _ENCODES else picked(found) if word in _PICKS else found

    def _made(self, effect: Effect) -> Trace:
        kinds: tuple[Kind, ...]
        texts: Iterable[str] = effect.texts
        match effect.does:
            case "variable":
                return (yield from self._variables(effect.subject, texts))
            case "read":
                listed = of_kind((yield [effect.subject]), "listing")
                kinds, texts = ("file",), (*self._places(effect), *listed)
            case "open":
                kinds, texts = ("opened",), self._places(effect)
            case does:
                kinds = _MADE.get(does, ())
        if effect.does in ("request", "connect") and all(text.startswith(COMPUTED) for text in texts):
            texts = [text for text in of_kind((yield [effect.subject]), "text") if "://" in text[:8]] or texts
        return {Origin(kind, text) for kind in kinds for text in texts}

    def _places(self, effect: Effect) -> tuple[str, ...]:
        """A path that is not known can still be told again by the variable that holds it."""
        name = self.variable(effect.subject) if any(COMPUTED in posixpath.basename(t) for t in effect.texts) else ""
        return (*effect.texts, f"${name}") if name else effect.texts

    def _paths(self, effect: Effect) -> tuple[str, ...]:
        is_known = all(COMPUTED not in text for text in effect.texts)
        return (*self._places(effect), *(() if is_known else of_kind(self.reaching(effect.subject), "listing")))

    def _effect(self, node: Any, call: Call, effect: Effect) -> Iterator[Action]:
        line, subject, texts = call.line, effect.subject, effect.texts
        match effect.does:
            case "request" | "connect":
                yield self._request(call, subject, texts)
            case "look-up":
                yield Action("look-up", line, texts, self.reaching(subject))
            case "read" | "list":
                yield Action("read", line, texts)
            case "write":
                is_copy = any(other.does in ("read", "request") for other in call.effects)
                data = [node] if is_copy else [given for given in call.given if given != subject]
                yield Action("write", line, self._paths(effect), self.reaching(*data))
            case "delete":
                yield from (Action("start", line, text=f"rm -rf {path}") for path in self._paths(effect))
            case "start":
                yield from (Action("start", line, text=text) for text in texts)
            case "code":
                yield Action("run", line, carries=self.reaching(subject))
            case "unpickle":
                yield Action("run", line, carries=self.reaching(subject), text="data")
            case "program":
                yield Action("run", line, self._places(effect))
            case "command":
                yield from self._command(call, effect)

    def _command(self, call: Call, effect: Effect) -> Iterator[Action]:
        """A line that is known whole goes to the shell analyser instead."""
        for text in effect.texts:
            if COMPUTED in text:
                carries = self.reaching(effect.subject)
                if is_open_command(text) and not any(other.does == "program" for other in call.effects):
                    yield Action("run", call.line, carries=carries)
                yield Action("run-text", call.line, carries=carries, text=text)
        if of_kind(self.reaching(call.named.get("stdin"), call.named.get("stdio")), "socket"):
            yield Action("attach", call.line)

    def _request(self, call: Call, address: Any, targets: Sequence[str]) -> Action:
        headers = [node for name, node in call.named.items() if name in _HEADERS]
        body = [node for name, node in call.named.items() if name not in _HEADERS and name not in _NOT_SENT]
        (headers if "eader" in call.word else body).extend(call.arguments)
        place = self.reaching(address)
        carries = frozenset(origin for origin in self.reaching(*body) if origin.kind != "decoded") | place
        if all(target.startswith(COMPUTED) for target in targets):
            targets = [*targets, *(text for text in of_kind(place, "text") if text.startswith(("http://", "https://")))]
        session = frozenset(origin for origin in self.reaching(call.receiver) if origin.kind == "variable")
        return Action("send", call.line, tuple(targets), carries, self.reaching(*headers) | session)

    def _through_handle(self, node: Any, call: Call) -> Iterator[Action]:
        if call.word in _COPIES:
            sink = call.named.get("file") if call.word == "print" else call.arguments[-1] if call.arguments else None
            data = [call.receiver, *(given for given in call.arguments if given != sink)]
        elif call.word in _SENDS or call.word in _WRITES:
            sink, data = call.receiver, [node] if call.effects else call.given
        else:
            return
        handle = self.reaching(sink)
        if paths := of_kind(handle, "opened"):
            yield Action("write", call.line, tuple(paths), self.reaching(*data))
        elif (addresses := of_kind(handle, "connection")) and not call.effects:
            addresses = [address for address in addresses if address != COMPUTED] or addresses
            yield self._request(replace(call, arguments=data, receiver=None), None, addresses)
        elif call.word == "pipe" and of_kind(self.reaching(call.receiver), "socket"):
            programs = (line.partition(" ")[0] for line in of_kind(handle, "output"))
            yield from (Action("attach", call.line) for each in programs if each.endswith(("sh", "cmd", "cmd.exe")))

    def _by_name(self, call: Call) -> Iterator[Action]:
        word, line = call.word, call.line
        if word in _PRINTS and len(call.arguments) == 1 and self.variable(call.arguments[0]):
            yield from (Action("print", line, text=text) for text in self.texts(call.arguments[0]) if " " in text)
        if word == "dup2" and of_kind(self.reaching(*call.arguments[:1]), "socket"):
            yield Action("attach", line)
        elif word in _EMBEDS:
            yield Action("embed", line, carries=self.reaching(*call.given))
        elif word in _RUNS and call.arguments:  # of a sandbox, a remote machine, or what a fragment never imports
            yield from (Action("run-text", line, text=text) for text in self.texts(call.arguments[0]) if " " in text)
        elif word in _SERIALISES and self.reads_secrets:
            yield Action("serialise", line, carries=self.reaching(*call.arguments[:1]))
        elif word in _PRINTS and self.reads_secrets:
            yield Action("print", line, carries=self.reaching(*call.arguments))
        elif word.lower() == "endswith" and call.arguments:
            endings = [text for text in self.texts(call.arguments[0]) if text in _KEY_ENDINGS or is_secret(text)]
            folders = of_kind(self.reaching(call.receiver), "listing") if endings else ()
            yield Action("read", line, tuple(f"{folder}/*{ending}" for folder in folders for ending in endings))


def _is_worth_following(effect: Effect) -> bool:
    match effect.does:
        case "command":
            return any(map(is_open_command, effect.texts))
        case "open" | "write":
            return any(text.strip(COMPUTED) for text in effect.texts)
        case "list":
            return any(text.startswith(("~", "/")) for text in effect.texts)
    return effect.does in _FOLLOWED


_KEY_ENDINGS = (".pem", ".key", ".p12", ".kdbx")
_MADE: dict[Does, tuple[Kind, ...]] = {
    "request": ("download",),
    "connect": ("download", "connection"),
    "socket": ("socket", "connection"),
    "list": ("listing",),
    "command": ("output",),
    "clipboard": ("clipboard",),
}
