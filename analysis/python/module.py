"""Everything that one Python module does, found once and shared by the analysis of scripts and of wheels."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...core.capability.capabilities import Capability
from ..code import Embedded
from .catalogue import rule_for
from .effects import Aim, Application, Loaded, secret_need
from .evaluator import Evaluator
from .outline import last_word
from .parse import Source, parse
from .resolver import absolute
from .rules import Rule
from .rules_clients import ENDINGS, METHODS
from .rules_stdlib import ONLY_WHEN_CALLED, PATH_METHODS, PATH_MOVES, RUNNERS, SENSITIVE_MODULES
from .scopes import MAIN, TOP_LEVEL
from .stdlib import is_stdlib
from .values import Items, Local, Ref, Text, Value, Values, argument, texts
from .walk import outline_of

LATER = "<later>"
"""The unit of a function that is mentioned without being called."""
_MODE = re.compile(r"[rwxabt+]{1,3}")
_INSPECTORS = ("getattr", "setattr", "delattr", "vars", "dir", "print", "object", "reload")
_OPENS_FILES = re.compile(r"read|load|open|parse|file|copy|put|send|attach", re.IGNORECASE)
_ENVIRONMENT = Ref("os.environ")


class Finding(NamedTuple):
    capability: Capability
    line: int
    unit: str


def scan(data: bytes, name: str = "", package: str = "") -> "Scan | None":
    """None when the code cannot be analysed. `name` and `package` are the module's own, where they are known."""
    source = parse(data)
    try:
        return Scan(source, name, package) if source else None
    except RecursionError:
        return None


class Scan:
    def __init__(self, source: Source, name: str, package: str) -> None:
        self.source = source
        self.outline = outline = outline_of(source.tree)
        self.evaluator = Evaluator(outline, name, package)
        self.findings: set[Finding] = set()
        self.aims: list[Aim] = []
        self.resolved: dict[ast.Call, list[Application]] = {}
        """The calls that a rule applies to."""
        self.embedded: set[tuple[Embedded, str]] = set()
        self.imports = {(Loaded(absolute(each.module, package)), each.line) for each in outline.imports}
        self.callees: dict[str, dict[Ref | Local, int]] = defaultdict(dict)
        """What each unit calls, and on which line."""
        self._loose_modules: set[str] = set()
        self._mentions()
        for call, unit in outline.calls:
            self._call(call, unit)
        for container, key, unit in outline.lookups:
            self._lookup(container, key, unit)
        if "__name__" in outline.module.bindings:
            self.callees[TOP_LEVEL][Local(MAIN)] = 1
        self.exports = {name: self.evaluator.bound(name, outline.module) for name in outline.module.bindings}
        for kind, bases in outline.bases.items():
            inherited = (value for base in bases for value in self.evaluator.evaluate(base))
            self.exports[kind] = (*self.exports.get(kind, ()), *inherited)
        self.public = [
            text.value for text in texts(self.evaluator.items(self.exports.get("__all__", ()))) if text.known
        ]

    def _record(self, application: Application, line: int, unit: str, mention: ast.expr | None = None) -> None:
        outcomes = list(application.outcomes())
        self.aims += application.aims(outcomes, line, mention)
        for outcome in outcomes:
            if isinstance(outcome, Capability):
                self.findings.add(Finding(outcome, line, unit))
            elif isinstance(outcome, Embedded):
                self.embedded.add((Embedded(outcome.language, outcome.code, line), unit))
            else:
                self.imports.add((outcome, line))

    def _apply(self, rule: Rule, callee: Ref, call: ast.Call, unit: str, *, is_guess: bool = False) -> None:
        for effect in rule:
            application = Application(self.evaluator, effect, callee, call, is_guess)
            self.resolved.setdefault(call, []).append(application)
            self._record(application, call.lineno, unit)

    def _call(self, call: ast.Call, unit: str) -> None:
        callees = self.evaluator.evaluate(call.func)
        understood = True
        for callee in callees:
            if isinstance(callee, Ref | Local):
                self.callees[unit][callee] = call.lineno
            if isinstance(callee, Ref) and (rule := rule_for(callee.name)):
                if callee.name not in PATH_MOVES or self._shaped_like_path_call(call, "rename"):
                    self._apply(rule, callee, call, unit)
            elif isinstance(callee, Ref):
                self._indirect(callee, call, unit)
                understood &= is_stdlib(callee.name) and "(" not in callee.name
            else:
                understood &= isinstance(callee, Local) and callee.name in self.outline.functions
        if not understood and isinstance(call.func, ast.Attribute):
            self._by_method_name(call, call.func, unit)

    def _indirect(self, callee: Ref, call: ast.Call, unit: str) -> None:
        """Calls that reach a function through their arguments."""
        evaluate = self.evaluator.evaluate
        owner, _, method = callee.name.rpartition(".")
        if not is_stdlib(callee.name) and _OPENS_FILES.search(method):
            self._credentials_handed_over(call, unit)
        if rule_for(unbound := f"{owner}().{method}"):
            self._mention([Ref(unbound)], call.lineno, unit)
        elif callee.name in RUNNERS:
            for given in [*call.args, *(named.value for named in call.keywords)]:
                self.callees[unit] |= {
                    value: call.lineno for value in evaluate(given) if isinstance(value, Ref | Local)
                }
                self._mention(evaluate(given), call.lineno, unit, given)
        elif callee.name == "functools.partial()":
            for made in (
                self.outline.calls_to.get("partial", ())[:16] if not isinstance(call.func, ast.Call) else [call.func]
            ):
                self._mention(evaluate(argument(made, 0)), call.lineno, unit, argument(made, 0))
        elif callee.name == "builtins.getattr":
            self._computed_attribute(evaluate(argument(call, 0)), argument(call, 1), call.lineno, unit)
        elif callee.name.endswith((".__dict__.get", ".__getattribute__")):
            self._computed_attribute((Ref(owner),), argument(call, 0), call.lineno, unit)
        elif callee.name == "operator.methodcaller()" and callee.subject:
            self._mention(
                self.evaluator.attribute(evaluate(argument(call, 0)), callee.subject.value), call.lineno, unit
            )

    def _credentials_handed_over(self, call: ast.Call, unit: str) -> None:
        """Another module will open the path, and cannot be told from there to be reading a secret."""
        for given in [*call.args, *(named.value for named in call.keywords)]:
            for text in texts(self.evaluator.evaluate(given)):
                is_path = text.path or (text.value.startswith(("~/", "/")) and " " not in text.value)
                if is_path and (secret := secret_need(text)):
                    self.findings.add(Finding(secret, call.lineno, unit))
                    self.aims.append(Aim(secret, call.lineno, () if secret.scope else (given,)))

    def _computed_attribute(self, owners: Values, key: ast.expr | None, line: int, unit: str) -> None:
        modules = {owner.name.removesuffix(".__dict__") for owner in owners if isinstance(owner, Ref)}
        if modules.isdisjoint(SENSITIVE_MODULES):
            return
        # Constants such as `O_` and `SO_` flags are often looked up by name, and none of them is a function.
        if any(text.known is None and not text.prefix[:2].isupper() for text in texts(self.evaluator.evaluate(key))):
            self.findings.add(Finding(Capability("code.eval"), line, unit))
            self.aims.append(Aim(Capability("code.eval"), line, (key,) if key else (), whole=False))

    def _by_method_name(self, call: ast.Call, method: ast.Attribute, unit: str) -> None:
        """For an object of unknown type."""
        name = method.attr
        owners = self.evaluator.evaluate(method.value)
        if all(
            isinstance(owner, Items) or (isinstance(owner, Text) and owner.known and not owner.path) for owner in owners
        ):
            return
        for loose in self._loose_modules:
            self._apply(rule_for(f"{loose}.{name}"), Ref(f"{loose}.{name}"), call, unit)
        if name in PATH_METHODS or self._shaped_like_path_call(call, name):
            callee = Ref(f"pathlib.Path().{name}")
            self._apply(rule_for(callee.name), callee, call, unit, is_guess=callee.name in PATH_MOVES)
        elif name in METHODS:
            self._apply(METHODS[name], Ref(name), call, unit)
        elif (ending := f"{last_word(method.value)}.{name}") in ENDINGS and argument(call, None, "model"):
            self._apply(ENDINGS[ending], Ref(ending), call, unit)

    def _shaped_like_path_call(self, call: ast.Call, name: str) -> bool:
        if name in ("rename", "replace"):
            if len(call.args) != 1:
                return any(named.arg == "target" for named in call.keywords)
            typical = all(named.arg in ("follow_symlinks", "preserve_metadata") for named in call.keywords)
            return typical and not isinstance(call.args[0], ast.Dict | ast.Lambda | ast.Starred)
        if name != "open":
            return False
        if not call.args:
            return all(named.arg in ("mode", "encoding", "errors", "newline", "buffering") for named in call.keywords)
        return any(_MODE.fullmatch(text.value) for text in texts(self.evaluator.evaluate(call.args[0])))

    def _lookup(self, container: ast.expr, key: ast.expr, unit: str) -> None:
        mappings = [value for value in self.evaluator.evaluate(container) if isinstance(value, Ref)]
        if _ENVIRONMENT in mappings:
            call = ast.copy_location(ast.Call(container, [key], []), container)
            self._apply(rule_for("os.getenv"), _ENVIRONMENT, call, unit)
        tables = tuple(ref for ref in mappings if ref.name == "builtins" or ref.name.endswith(".__dict__"))
        self._computed_attribute(tables, key, container.lineno, unit)

    def _mentions(self) -> None:
        """Whoever is handed a function can call it with any arguments."""
        outline, evaluate = self.outline, self.evaluator.evaluate
        impostors = [node for node, test in outline.tested if test in outline.module.bindings]
        followed = self._followed_arguments()
        inspected = {node for word in _INSPECTORS for call in outline.calls_to.get(word, ()) for node in call.args[:1]}
        for node in (*outline.escapes, *impostors):
            if not (refs := [value for value in evaluate(node) if isinstance(value, Ref)]):
                continue
            self._mention(
                [ref for ref in refs if not (ref.name.endswith("()") and node in followed)], node.lineno, LATER, node
            )
            # Once a module is passed around, any object of unknown type could be it.
            if node not in inspected:
                self._loose_modules.update(ref.name for ref in refs if ref.name in SENSITIVE_MODULES)
        for alias in outline.aliases:
            # A name that this module never reads is there for other modules.
            if alias.scope.kind in ("module", "class") and (
                alias.name not in outline.loaded or alias.scope.kind == "class"
            ):
                source = alias.source
                values = self.evaluator.imported(source) if isinstance(source, str) else evaluate(source)
                self._mention(values, alias.line, LATER)

    def _followed_arguments(self) -> set[ast.expr]:
        """Arguments to this module's own functions, inside which their use is seen."""
        followed: set[ast.expr] = set()
        for name in self.outline.functions - self.outline.indirect:
            for call in self.outline.calls_to.get(name, ()):
                spread = any(isinstance(given, ast.Starred) for given in call.args)
                if not spread and self.evaluator.evaluate(call.func) == (Local(name),):
                    followed.update(call.args, (named.value for named in call.keywords))
        return followed

    def _mention(self, values: Iterable[Value], line: int, unit: str, node: ast.expr | None = None) -> None:
        for value in values:
            if isinstance(value, Ref) and value.name not in ONLY_WHEN_CALLED:
                for effect in rule_for(value.name) or rule_for(f"{value.name}()"):
                    self._record(Application(self.evaluator, effect, value), line, unit, node)
