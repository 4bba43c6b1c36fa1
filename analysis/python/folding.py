"""Folds operations on strings and paths. A part that is not known stays a hole."""

import posixpath
import re
from collections.abc import Callable, Sequence

from .rules import names
from .values import HOLE, UNKNOWN, Text

_LONGEST = 8192
_PERCENT = re.compile(r"%(?:\(\w{0,80}\))?[-#0 +.\d]{0,12}[a-zA-Z%]")
_BRACES = re.compile(r"\{\{|\}\}|\{[^{}]{0,80}\}")
_HOME_VARIABLE = re.compile(r"\$(?:HOME|\{HOME\})(?=/|$)")

Fold = Callable[[Sequence[Text]], Text]


def concatenate(parts: Sequence[Text]) -> Text:
    value = ""
    for part in parts:
        if not (part.value == HOLE and value.endswith(HOLE)):
            value += part.value
        if len(value) > _LONGEST:
            return Text(value[:_LONGEST] + HOLE)
    return Text(value)


def join(parts: Sequence[Text]) -> Text:
    return concatenate([Text(posixpath.join(*(part.value for part in parts)) if parts else ".")])


def join_path(parts: Sequence[Text]) -> Text:
    return Text(join(parts).value, path=True)


def percent(parts: Sequence[Text]) -> Text:
    """`template % arguments`, given the template first."""
    arguments = iter(parts[1:])

    def fill(field: str) -> Text:
        if field == "%%":
            return Text("%")
        given = next(arguments, UNKNOWN)
        return given if field == "%s" else UNKNOWN

    return _fill(parts[0].value, _PERCENT, fill)


def braces(parts: Sequence[Text]) -> Text:
    """`template.format(*arguments)`, given the template first."""
    arguments, numbered = iter(parts[1:]), {f"{{{index}}}": part for index, part in enumerate(parts[1:])}

    def fill(field: str) -> Text:
        if field in ("{{", "}}"):
            return Text(field[0])
        given = next(arguments, UNKNOWN) if field[1] in "}:!" else UNKNOWN
        return given if field == "{}" else numbered.get(field, UNKNOWN)

    return _fill(parts[0].value, _BRACES, fill)


def _fill(template: str, fields: re.Pattern[str], fill: Callable[[str], Text]) -> Text:
    pieces, at = [], 0
    for field in fields.finditer(template):
        pieces += [Text(template[at : field.start()]), fill(field[0])]
        at = field.end()
    return concatenate([*pieces, Text(template[at:])])


def separated(parts: Sequence[Text]) -> Text:
    """`separator.join(items)`, given the separator first."""
    return concatenate([piece for part in parts[1:] for piece in (parts[0], part)][1:])


def _first(parts: Sequence[Text]) -> Text:
    return parts[0] if parts else UNKNOWN


def _string(parts: Sequence[Text]) -> Text:
    return Text(_first(parts).value)


def _recoded(parts: Sequence[Text]) -> Text:
    """Another codec could turn one address into another."""
    return _string(parts) if all(part.value.lower() in ("utf-8", "utf8", "ascii") for part in parts[1:2]) else UNKNOWN


def _expand_variables(parts: Sequence[Text]) -> Text:
    value = _HOME_VARIABLE.sub("~", _first(parts).value, count=1)
    return Text(value.partition("$")[0] + HOLE) if "$" in value else Text(value)


def _join_url(parts: Sequence[Text]) -> Text:
    """Keeps only what decides the host."""
    if len(parts) != 2 or not parts[1].known:
        return UNKNOWN
    base = parts[1] if "//" in parts[1].value else parts[0]
    return concatenate([base, Text("/"), UNKNOWN])


def _replace(parts: Sequence[Text]) -> Text:
    if len(parts) != 3 or any(part.known is None for part in parts):
        return UNKNOWN
    text, old, new = (part.value for part in parts)
    return Text(text.replace(old, new)) if text.count(old) * len(new) < _LONGEST else UNKNOWN


def _exactly(method: Callable[..., str], most: int) -> Fold:
    def fold(parts: Sequence[Text]) -> Text:
        known = len(parts) <= most and all(part.known is not None for part in parts)
        return Text(method(*(part.value for part in parts))) if known else UNKNOWN

    return fold


def _some_path(parts: Sequence[Text]) -> Text:
    return Text(HOLE, path=True)


def _folds(rows: dict[str, Fold]) -> dict[str, Fold]:
    return {name: fold for patterns, fold in rows.items() for name in names(patterns)}


FUNCTIONS = _folds(
    {
        "pathlib.Path": join_path,
        "pathlib.Path.home": lambda _: Text("~", path=True),
        "pathlib.Path.cwd": lambda _: Text(".", path=True),
        "os.getcwd": lambda _: Text("."),
        "os.path.join": join,
        "os.path.{expanduser,abspath,realpath,normpath} os.{fspath,fsencode,fsdecode}": _string,
        "builtins.str": _recoded,
        "shutil.which textwrap.dedent urllib.request.Request urllib2.Request sqlalchemy.text": _string,
        "os.path.expandvars": _expand_variables,
        "urllib.parse.urljoin": _join_url,
    }
)
STRING_METHODS = _folds(
    {
        "format": braces,
        "encode decode": _recoded,
        "replace": _replace,
        "lower": _exactly(str.lower, 1),
        "upper": _exactly(str.upper, 1),
        "strip": _exactly(str.strip, 2),
        "lstrip": _exactly(str.lstrip, 2),
        "rstrip": _exactly(str.rstrip, 2),
    }
)
PATH_METHODS = _folds(
    {
        "joinpath": join_path,
        "expanduser resolve absolute": lambda parts: join_path(parts[:1]),
        "as_posix": _string,
        "with_name with_suffix with_stem relative_to": _some_path,
    }
)
CONSTANTS = {"sys.executable": "python3", "os.devnull": "/dev/null", "os.sep": "/", "os.path.sep": "/"}
