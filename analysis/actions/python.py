"""The actions of a Python module, from the calls that its scan resolved."""

import ast
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from ..python.effects import Application
from ..python.module import Scan
from ..python.outline import last_word
from ..python.rules import SUBJECT
from ..python.scopes import Binding, Scope
from ..python.stdlib import is_stdlib
from ..python.values import HOLE, Items, Local, Ref, Text, Values, argument, texts
from ..shell.words import COMPUTED, names
from ..uses.flows import NOTHING, Key, Value
from ..uses.python import PythonFlows, called_as
from .calls import MUTATORS, NOTABLE, TRANSFORMS, Call, CallTracer, Does, Effect
from .model import ENVIRONMENT, Origin, one, picked
from .on_demand import OnDemand
from .tracer import Trace

_LOOK_UPS = names("getaddrinfo gethostbyname gethostbyname_ex resolve query")
_LISTS = {"walk": "**", "fwalk": "**", "rglob": "**", "listdir": "*", "scandir": "*", "iterdir": "*"}
_DELETES = names("remove unlink rmtree")
_NO_CONTENT = names("rmdir removedirs mkdir makedirs touch utime chown lchown basicConfig FileHandler")
_WATCHED = names("Listener on_press hook CryptUnprotectData setuid seteuid extractall")
_UNRESOLVED: dict[str, Does] = {
    **dict.fromkeys(("urlopen", "urlretrieve"), "request"),
    **dict.fromkeys(("Request", "HTTPConnection", "HTTPSConnection"), "connect"),
}
"""Calls whose name says enough, where the scan has no rule or a fragment has no import."""
_WORDS = NOTABLE.union(_UNRESOLVED, _WATCHED, TRANSFORMS)
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_ENVIRONMENTS = ("environ", "environb")
_WHOLE_ENVIRONMENT = Value(step=ENVIRONMENT)


class _MarkedFlows(OnDemand, PythonFlows):
    """The same flows, with the steps marked. A step with nothing else in it is no part of any use."""

    def _sinks(self) -> None:
        self._put_off("", (), PythonFlows._sinks)

    def _call(self, call: ast.Call, unit: str) -> None:
        if call.args or call.keywords:
            functions = (*self._functions(call, unit), *self._run_later(call))
            self._put_off("argument", functions, PythonFlows._call, call, unit)

    def _function(self, scope: Scope) -> None:
        self._put_off("result", [called_as(scope)], PythonFlows._function, scope)

    def _definition(self, key: Key, scope: Scope, name: str) -> None:
        self._put_off(key.kind, [key.name], PythonFlows._definition, key, scope, name)

    def _read(self, node: ast.expr) -> Value:
        value = super()._read(node)
        match node:
            case ast.Attribute(_, name) if name in _ENVIRONMENTS:
                return replace(value, step=ENVIRONMENT)
            case ast.Name("__doc__") | ast.Attribute(_, "__doc__"):
                return replace(value, step=self._scan.source.tree)
            case ast.Name(name) if value is NOTHING and (None, name) in self._configured:
                return Value(step=self._configured[None, name])  # a fragment may never assign it
            case ast.Attribute(owner, name) if name in self._outline.attributes:
                is_own = any(isinstance(each, Local) for each in self._evaluate(owner))
                return value if is_own else replace(value, step=[owner])
            case ast.Call() | ast.Subscript():
                return replace(value, step=node)
            case ast.SetComp(inner) | ast.Lambda(_, inner) | ast.UnaryOp(ast.Invert(), inner):
                return Value(step=[inner])
        return value

    def functions(self, call: ast.Call) -> list[str]:
        return self._names_of(call.func)

    def _bound(self, bindings: Iterable[Binding], scope: Scope | None = None) -> Iterator[Value]:
        yield from super()._bound(bindings := list(bindings), scope)
        yield from (_WHOLE_ENVIRONMENT for binding in bindings if binding[:2] == ("import", "os.environ"))

    def _contents(self, scope: Scope, name: str) -> Iterator[Value]:
        yield from super()._contents(scope, name)
        yield from [Value(step=self._configured[scope, name])] if (scope, name) in self._configured else ()

    @cached_property
    def _configured(self) -> dict[tuple[Scope | None, str], list[ast.expr]]:
        """What a session, a request or a socket is given after it is made, as in `session.headers[name] = key`."""
        stores = list(self._outline.stores)
        for call in (call for word in sorted(MUTATORS) for call in self._outline.calls_to.get(word, ())):
            if isinstance(call.func, ast.Attribute):
                given = [call] if call.func.attr == "connect" else [*call.args, *(k.value for k in call.keywords)]
                stores += [(call.func.value, value) for value in given]
        found = defaultdict[tuple[Scope | None, str], list[ast.expr]](list)
        for target, value in stores:
            is_entry = isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name)
            while isinstance(target, ast.Subscript | ast.Attribute):
                target = target.value
            if isinstance(target, ast.Name) and (scope := self._outline.scope_of.get(target)):
                owner = next(iter(scope.owners(target.id)), None)
                if not owner or not (is_entry or owner.bindings[target.id][0].kind in ("import", "self")):
                    found[owner, target.id].append(value)
        return found


class PythonActions(CallTracer):
    def __init__(self, scan: Scan, path: str) -> None:
        super().__init__(path, {finding.capability for finding in scan.findings})
        self._scan, self._outline, self._evaluate = scan, scan.outline, scan.evaluator.evaluate
        self._calls: dict[ast.Call, Call] = {}
        self.understood = [range(1, len(scan.source.lines) + 1)]

    @cached_property
    def _marked(self) -> _MarkedFlows:
        return _MarkedFlows(self._scan, self.path)

    def imports(self) -> Iterable[str]:
        return (word for each in self._outline.imports for word in each.module.split("."))

    def acting(self) -> Iterable[Any]:
        named = (
            call
            for word in sorted(_WORDS.intersection(self._outline.calls_to))
            for call in self._outline.calls_to[word]
        )
        return dict.fromkeys((*self._scan.resolved, *named))

    def texts(self, node: Any) -> tuple[str, ...]:
        if isinstance(node, ast.Call) and last_word(node.func) == "home":  # a fragment may not import Path
            return ("~",)
        values = self._evaluate(node)
        return _strings(self._scan.evaluator.items(values) if isinstance(node, ast.Tuple) else values)

    def variable(self, node: Any) -> str:
        while isinstance(node, ast.Call | ast.Subscript | ast.Attribute):
            is_wrapper = isinstance(node, ast.Call) and last_word(node.func) in ("str", "Path") and len(node.args) == 1
            node = node.args[0] if is_wrapper else getattr(node, "value", None)  # type: ignore[union-attr]
        return node.id if isinstance(node, ast.Name) else ""

    def step(self, node: Any) -> Trace:
        match node:
            case ast.Call():
                return (yield from self._result(node))
            case ast.Subscript(whole, ast.Slice(None, None, ast.UnaryOp(ast.USub()))):
                return (yield [whole]) | one("unscrambled")
            case ast.Subscript(whole, ast.Slice(lower, upper)):
                return picked((yield [whole])) if lower and not upper else (yield [whole])
            case ast.Subscript(whole, key):
                return (yield from self.entry((yield [whole]), key))
            case ast.Module():
                documented = (each for each in ast.walk(node) if isinstance(each, _DOCUMENTED))
                return {Origin("text", text) for text in map(ast.get_docstring, documented) if text}
            case list():
                return (yield node)
        return {node}

    def _result(self, node: ast.Call) -> Trace:
        call = self.call(node)
        found = frozenset((yield from self.result(call, self._marked.functions(node))))
        if call.word == "decode" and self.variable(call.receiver) == "codecs" and len(call.arguments) > 1:
            return found | one("decoded")
        spells = call.word == "chr" or (call.word == "map" and node.args and last_word(node.args[0]) == "chr")
        return found | one("unscrambled") if spells else found

    def call(self, node: Any) -> Call:
        if node not in self._calls:
            callees, word = self._evaluate(node.func), last_word(node.func)
            refs = [callee.name for callee in callees if isinstance(callee, Ref)]
            own = [each.name for each in callees if isinstance(each, Local) and each.name in self._outline.functions]
            word = refs[0].rpartition(".")[2] if refs else word
            effects = [] if own else list(self._effects(node, word, refs))
            self._calls[node] = Call(
                node.lineno,
                word,
                node.func.value if isinstance(node.func, ast.Attribute) else None,
                node.args,
                {named.arg or "**": named.value for named in node.keywords},
                effects,
                bool(own),
                any(map(is_stdlib, refs)),
            )
        return self._calls[node]

    def _effects(self, node: ast.Call, word: str, refs: list[str]) -> Iterator[Effect]:
        first = argument(node, 0, "url")
        if word in _WATCHED or refs[:1] == ["browser_cookie3.load"]:
            yield Effect("start", None, (ast.unparse(node)[:200],))
        elif word in _LOOK_UPS and node in self._scan.resolved:
            yield Effect("look-up", first, self.texts(first))
        elif "socket.socket" in refs:
            yield Effect("socket")
        elif node in self._scan.resolved:
            for use in self._scan.resolved[node]:
                yield from self._of_use(use, word)
        elif word in _UNRESOLVED:
            yield Effect(_UNRESOLVED[word], first, self.texts(first))

    def _of_use(self, use: Application, word: str) -> Iterator[Effect]:
        call, rule = use.call, use.effect
        is_method = rule.at == SUBJECT and isinstance(call.func, ast.Attribute)
        subject = getattr(call.func, "value", None) if is_method else argument(call, rule.at, rule.keyword)
        found = _strings(use.values())
        if found == (COMPUTED,):
            found = self.texts(subject)
        match rule.kind:
            case "url":
                base = use.callee.subject.value if use.callee.subject and use.callee.subject.known else ""
                yield Effect("request", subject, tuple(text if "//" in text or not base else base for text in found))
            case "host":
                hosts = [self._scan.evaluator.items((v,), 0) if isinstance(v, Items) else (v,) for v in use.values()]
                does: Does = "socket" if use.callee.name.startswith(("socket.", "asyncio.")) else "connect"
                yield Effect("request" if word == "sendto" else does, subject, _strings(sum(hosts, ())))
            case "read" | "read-tree" | "write" | "write-tree" | "open" | "database":
                yield from self._on_file(use, word, subject, found)
            case "env":
                yield Effect("variable", subject, found)
            case "code":
                yield Effect("code", subject)
            case "command" | "program":
                yield from self._started(call, subject, use.values(), word if rule.kind == "command" else "")
            case "plain" if rule.default == "code.eval":
                if word in ("run_path", "execfile"):
                    yield Effect("program", argument(call, 0), self.texts(argument(call, 0)))
                elif word in ("load", "loads"):
                    yield Effect("unpickle", argument(call, 0))
            case "plain" if rule.default == "clipboard.read":
                yield Effect("clipboard")
            case "plain" if use.callee.name.startswith("webbrowser."):
                yield Effect("request", argument(call, 0), self.texts(argument(call, 0)))

    def _on_file(self, use: Application, word: str, subject: Any, paths: tuple[str, ...]) -> Iterator[Effect]:
        kind, call = use.effect.kind, use.call
        if word in _LISTS or word in ("glob", "iglob"):
            patterns = self.texts(call.args[0]) if use.effect.at == SUBJECT and call.args else ("",)
            listed = (posixpath.join(path, _LISTS.get(word, ""), each) for path in paths for each in patterns)
            yield Effect("list", subject, tuple(path.rstrip("/") for path in listed))
        elif kind == "open":
            mode = argument(call, 0 if use.effect.at == SUBJECT else 1, "mode")
            writes = mode and any(
                letter in text.replace(COMPUTED, "") for text in self.texts(mode) for letter in "wax+"
            )
            yield Effect("open" if writes else "read", subject, paths)
        elif not kind.startswith("write"):
            yield Effect("read", subject, paths)
        elif word in _DELETES:
            yield Effect("delete", subject, paths)
        elif word == "chmod" and call.args:
            mode = call.args[-1]
            octal = f"{mode.value:o}" if isinstance(mode, ast.Constant) and isinstance(mode.value, int) else "+x"
            octal = "u+s" if "S_ISUID" in ast.unparse(mode) else octal
            yield Effect("start", subject, tuple(f"chmod {octal} {path}" for path in paths))
        elif word not in _NO_CONTENT:
            yield Effect("write", subject, paths)

    def _started(self, call: ast.Call, subject: Any, values: Values, word: str) -> Iterator[Effect]:
        """`word` names a function that takes a command line."""
        shell = argument(call, None, "shell")
        through_shell = word and (word in _SHELL_CALLS or (shell.value if isinstance(shell, ast.Constant) else shell))
        for listed in (value.nodes for value in values if isinstance(value, Items) and value.nodes):
            words = [self.texts(node)[0] for node in listed]
            is_interpreter = posixpath.basename(words[0]).startswith(("sh", "bash", "zsh", "python", "node"))
            if is_interpreter and words[1:2] in (["-c"], ["-e"]) and words[2:]:
                yield Effect("command", listed[2], self.texts(listed[2]))
                continue
            program = listed[1] if is_interpreter and listed[1:] else listed[0]
            yield Effect("program", program, self.texts(program))
            yield Effect("command", subject, (" ".join(word.replace(" ", "_") for word in words),))
        if lines := _strings(value for value in values if not isinstance(value, Items)):
            yield from () if through_shell else (Effect("program", subject, lines),)
            yield Effect("command", subject, lines)


_SHELL_CALLS = names("system popen getoutput getstatusoutput create_subprocess_shell")


def _strings(values: Iterable[Any]) -> tuple[str, ...]:
    given = [value if isinstance(value, Text) else Text(HOLE) for value in values]
    return tuple(text.value.replace(HOLE, COMPUTED) for text in texts(given)) if given else ()
