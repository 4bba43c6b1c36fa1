"""Links that leave a skill. One into a skill beside it is a dependency; any other will not resolve once installed."""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from ...core.base.errors import BadInput
from ...core.base.text import counted, excerpt
from ...core.capability.needs_and_findings import Lint
from ...core.declaration.parse import parse_declaration
from ...core.declaration.tree import DECLARATION_FILE, Files, is_instructions
from ..texts import Texts
from .found import Clue, Sibling

_UPWARD = re.compile(
    r"(?P<link>\]\(<?)?"
    r"(?:(?P<top>(?:\{baseDir\}|SKILL_(?:DIR|ROOT)\}?\"?)/)|(?<![\w./-])(?:\./)?)"
    r"(?P<path>(?:\.\./){1,32}+[\w.%@+/-]{0,300}+)"
)
_FROM_PLUGIN = re.compile(r'\$\{?(?:CLAUDE_|CODEX_)?PLUGIN_ROOT\}?"?/(?P<path>[\w.@+/-]{1,300}+)')
_NAMED = 10


def read_links(texts: Texts, folder: Path | None) -> Iterator[Clue]:
    """`folder` is where the skill stands, resolved. One from an archive has nothing beside it."""
    broken: dict[str, str] = {}
    declared = cache(lambda: _declared_folders(texts.files))  # few skills have a link that needs it
    looked_up: set[tuple[str, bool]] = set()
    for file, line, target, is_link in _outward(texts):
        if (target, is_link) in looked_up:
            continue
        looked_up.add((target, is_link))
        parts = target.split("/")
        beside = parts[1] if len(parts) > 1 and parts[1] != ".." else ""
        exists = folder is not None and os.path.exists(folder / target)
        if folder and exists and beside == folder.name:
            continue
        if folder and exists and is_skill_beside(folder, beside):
            yield Sibling(beside, file, line)
        elif (is_link or is_instructions(parts[-1]) or _is_file(folder, target)) and beside not in declared():
            broken.setdefault(target, f"{excerpt(file)}:{line} links to {excerpt(target)}")
    broken |= _in_the_plugin(texts, folder) if folder else {}
    if broken:
        first, *others = broken
        named = ", ".join(map(excerpt, others[:_NAMED])) + (", …" if len(others) > _NAMED else "")
        more = f" So do {counted(len(others), 'other link')}: {named}." if others else ""
        yield Lint("dangling-link", f"{broken[first]}, which is in no skill beside this one and will dangle.{more}")


def _is_file(folder: Path | None, target: str) -> bool:
    return folder is not None and os.path.isfile(folder / target)


def _in_the_plugin(texts: Texts, folder: Path) -> dict[str, str]:
    """Paths that begin at the plugin's top and lead outside the skill. A plugin is not installed with its skills."""
    broken: dict[str, str] = {}
    own = f"/{folder.name}/"
    for path in sorted(path for path, file in texts.files.items() if b"PLUGIN_ROOT" in file.data):
        for number, line in enumerate(texts.text(path).split("\n"), 1):
            for found in _FROM_PLUGIN.finditer(line):
                target = found["path"].rstrip(".")
                if own not in f"/{target}/" and target not in texts.files:
                    broken.setdefault(target, f"{excerpt(path)}:{number} links to {excerpt(target)} in its plugin")
    return broken


def is_skill_beside(folder: Path, name: str) -> bool:
    try:
        return name[:1] not in ("", ".") and any(map(is_instructions, os.listdir(folder / ".." / name)))
    except (OSError, ValueError):
        return False


def _declared_folders(files: Files) -> set[str]:
    """Where the skills that it declares are installed, wherever their sources are."""
    try:
        skills = parse_declaration(files[DECLARATION_FILE].data).skills
    except (KeyError, BadInput):
        return set()
    return {folder for skill in skills for folder in (skill.folder, skill.name.partition("/")[2]) if folder}


def _outward(texts: Texts) -> Iterator[tuple[str, int, str, bool]]:
    """Each mention of a path outside the skill: file, line, the path from the skill's top, and if it is a link."""
    for path in sorted(texts.files, key=lambda path: (not is_instructions(path), path)):
        data = texts.files[path].data
        if path == DECLARATION_FILE or (b"../" not in data and b".\0.\0/" not in data):
            continue
        for number, line in [each for each in enumerate(texts.text(path).split("\n"), 1) if "../" in each[1]]:
            for found in _UPWARD.finditer(line):
                base = "" if found["top"] else posixpath.dirname(path)
                target = posixpath.normpath(posixpath.join(base, unquote(found["path"].rstrip("."))))
                if target.split("/")[0] == "..":
                    yield path, number, target, bool(found["link"])
