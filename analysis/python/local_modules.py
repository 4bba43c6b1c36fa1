"""Tells a skill's own modules from outside ones."""

from functools import lru_cache
from posixpath import dirname, join
from typing import NamedTuple

_SUFFIXES = (".py", ".pyw", ".pyc", ".so", ".pyd")


class _Layout(NamedTuple):
    modules: frozenset[str]
    """Modules and regular packages, as paths without a suffix."""
    folders: frozenset[str]
    """Folders that hold Python at any depth."""
    homes: dict[str, set[str]]
    """For each module or folder name, the folders that have one."""


@lru_cache(maxsize=8)
def _layout(siblings: frozenset[str]) -> _Layout:
    modules, folders = set(), set()
    for path in siblings:
        if path.endswith(_SUFFIXES):
            folder, _, file = path.rpartition("/")
            stem = file.partition(".")[0]
            modules.add(folder if stem == "__init__" else join(folder, stem))
            folders.update(_upwards(folder))
    homes: dict[str, set[str]] = {}
    for path in modules | folders:
        folder, _, name = path.rpartition("/")
        homes.setdefault(name, set()).add(folder)
    return _Layout(frozenset(modules), frozenset(folders), homes)


def _upwards(folder: str) -> list[str]:
    found = [folder]
    while found[-1].strip("/"):
        found.append(dirname(found[-1]))
    return found


def is_local(module: str, importer: str, siblings: frozenset[str], *, anywhere: bool) -> bool:
    """Whether the skill holds `module`, beside or above the importer or, with `anywhere`, in any folder."""
    layout, folders = _layout(siblings), _upwards(dirname(importer))
    name = module.lstrip(".")
    top, _, rest = name.partition(".")
    if level := len(module) - len(name):
        if level > len(folders):
            return False
        home = folders[level - 1]
        return not top or home in layout.homes.get(top, ()) or (not rest and home in layout.modules)
    homes = layout.homes.get(top, set())
    return any(
        _provides(layout, join(home, top), rest.partition(".")[0], importer)
        for home in (homes if anywhere else homes.intersection(folders))
    )


def _provides(layout: _Layout, path: str, member: str, importer: str) -> bool:
    if path in layout.modules:
        return f"{path}.py" != importer
    # An installed package wins over a plain folder of the same name, so the folder must hold what is asked for.
    return join(path, member) in layout.modules or (bool(member) and join(path, member) in layout.folders)
