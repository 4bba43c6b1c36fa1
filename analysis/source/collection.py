"""Finds every skill under some paths, and the name that each is published under."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...core.base.codec import sha256
from ...core.base.errors import BadInput, NotFound
from ...core.base.limits import Limits
from ...core.base.names import short_name, slug
from ...core.base.text import printable
from ...core.declaration.parse import parse_declaration
from ...core.declaration.tree import DECLARATION_FILE, INSTRUCTIONS_FILE, File, Files, is_instructions
from .frontmatter import read_frontmatter
from .reading import read_skill, skill_location
from .repository import Repository, is_clutter, repository_of, top_of

_CONTAINERS = frozenset({"skills", "plugins"})
_MANY_PATHS = 4


class FoundSkill(Struct, frozen=True):
    path: Path
    """A folder or an archive, spelled from the path that was given."""
    name: str
    """Without a namespace. Distinct within one search, unless two declarations state the same one."""
    declared: bool = False
    """Whether the name comes from the skill's own declaration."""
    own_name: str = ""
    """What it would be called if no other skill had the same name."""
    repository: Repository | None = None
    is_ignored: bool = False
    """Whether git ignores it."""


def find_skills(paths: Iterable[Path], limits: Limits | None = None) -> list[FoundSkill]:
    """Nested skills are found too. A broken skill is listed under its folder's name; reading it tells why.

    Raises `NotFound` for a path that does not exist, and when there is no skill at all.
    """
    given = [skill_location(path) for path in paths]
    seen: set[str] = set()
    limits = limits or Limits()
    shared = _shared_repositories(given, limits)
    found = [
        replace(identify(place, limits), repository=repository, is_ignored=_is_ignored(place, repository))
        for path in given
        for place, repository in _places(path, shared.get(path), seen, limits)
    ]
    if not found:
        where = ", ".join(printable(str(path)) for path in given[:3])
        raise NotFound(f"There is no {INSTRUCTIONS_FILE} in or under {where}.")
    return distinct(found, {})


def identify(path: Path, limits: Limits) -> FoundSkill:
    """One skill and its own name: the declaration's, else the frontmatter's, else the folder's."""
    folder = os.path.basename(os.path.abspath(path))
    files: Files = {}
    with suppress(BadInput, OSError):
        if path.is_dir():
            files = _naming_files(path, limits)
        else:
            source = read_skill(path, limits)
            files, folder = source.files, source.folder
    with suppress(BadInput, KeyError):
        name = short_name(parse_declaration(files[DECLARATION_FILE].data).name)
        return FoundSkill(path, name, True, name)
    with suppress(BadInput):
        if name := slug(short_name(read_frontmatter(files, limits).name)):
            return FoundSkill(path, name, own_name=name)
    name = slug(folder) or f"skill-{_fingerprint(folder)}"
    return FoundSkill(path, name, own_name=name)


def _is_ignored(place: Path, repository: Repository | None) -> bool:
    if not repository or not repository.ignored:
        return False
    return repository.ignores(os.path.join(os.path.realpath(place), INSTRUCTIONS_FILE))


def _naming_files(folder: Path, limits: Limits) -> Files:
    files = {}
    for path in folder.iterdir():
        wanted = path.name == DECLARATION_FILE or is_instructions(path.name)
        if wanted and path.is_file() and (not path.is_symlink() or path.resolve().is_relative_to(folder.resolve())):
            with path.open("rb") as stream:
                files[path.name] = File(stream.read(limits.declaration_bytes))
    return files


def _shared_repositories(paths: list[Path], limits: Limits) -> dict[Path, Repository]:
    """For many paths in one repository, as `skills/*` gives, git is asked once."""
    inside = defaultdict[Path | None, list[tuple[Path, Path]]](list)
    for path in filter(os.path.isdir, paths if len(paths) >= _MANY_PATHS else ()):
        inside[top_of(real := path.resolve())].append((path, real))
    shared: dict[Path, Repository] = {}
    for top, places in inside.items():
        if top and len(places) >= _MANY_PATHS:
            common = Path(os.path.commonpath([real for _, real in places]))
            if (repository := repository_of(common, limits)).is_git:
                shared |= {path: repository for path, real in places if not repository.ignores(str(real))}
    return shared


def _places(
    path: Path, known: Repository | None, seen: set[str], limits: Limits
) -> Iterator[tuple[Path, Repository | None]]:
    if not os.path.exists(path):
        raise NotFound(f"There is no folder or archive at {printable(str(path))}.")
    pending: list[tuple[Path, Repository | None]] = [(path, known)]
    links: list[tuple[Path, Repository | None]] = []
    while pending or links:
        # Real folders go first, so that a skill which is also linked to is listed where it lives.
        place, repository = (pending or links).pop()
        if (real := os.path.realpath(place)) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(place) as listing:
                items = sorted(listing, key=lambda item: item.name, reverse=True)
        except OSError:
            yield place, None  # an archive, or a folder that cannot be listed and must not pass unnoticed
            continue
        if not repository or not Path(real).is_relative_to(repository.covers) or any(i.name == ".git" for i in items):
            repository = repository_of(place, limits)
        if any(is_instructions(item.name) and not os.path.isdir(item) for item in items):
            yield place, repository
        for item in items:
            if os.path.isdir(item) and not is_clutter(item.name):
                if not item.is_symlink():
                    pending.append((place / item.name, repository))
                elif _is_skill(item.path):
                    links.append((place / item.name, repository))


def _is_skill(folder: str) -> bool:
    """Installers link skills into an agent's folder. Any other link could lead across the whole disk."""
    try:
        return any(map(is_instructions, os.listdir(folder)))
    except OSError:
        return False


def distinct(found: Sequence[FoundSkill], held: Mapping[Path, str], reserved: Sequence[str] = ()) -> list[FoundSkill]:
    """Every bearer of a repeated name is renamed, so that which one keeps it never depends on order.

    `held` are names that were given before, and stay. No other skill gets one of those, or a `reserved` one.
    """
    names = {skill.path: held.get(skill.path, skill.own_name) for skill in found}
    counts = Counter([*(skill.own_name for skill in found), *reserved])
    counts.update(held[skill.path] for skill in found if held.get(skill.path, skill.own_name) != skill.own_name)
    settled = {s.path for s in found if s.declared or s.path in held or counts[s.own_name] == 1}
    taken = {*reserved, *(names[path] for path in settled)}
    bearers: dict[str, list[Path]] = {}
    for skill in found:
        if counts[skill.own_name] > 1 and not skill.declared:
            bearers.setdefault(skill.own_name, []).append(skill.path)
    for name, paths in sorted(bearers.items()):
        places = _distinguishing_parts(paths)
        for depth in range(1, max(map(len, places.values())) + 1):
            proposed = {path: _qualified(name, places[path], depth) for path in paths}
            if len(uses := Counter(proposed.values())) == len(paths):
                break
        for path, new in proposed.items():
            if path not in settled:
                if uses[new] > 1 or new in taken:
                    new = f"{slug(new[:55])}-{_fingerprint('/'.join(places[path]))}"
                names[path] = new
                taken.add(new)
    return [replace(skill, name=names[skill.path]) for skill in found]


def _distinguishing_parts(paths: list[Path]) -> dict[Path, tuple[str, ...]]:
    """Each path below the folder that they all share, which is the same wherever the collection is kept."""
    whole = {path: Path(os.path.abspath(path)) for path in paths}
    shared = len(Path(os.path.commonpath(list(whole.values()))).parts) if len(paths) > 1 else -3
    return {path: absolute.parts[shared:] for path, absolute in whole.items()}


def _qualified(name: str, parts: tuple[str, ...], depth: int) -> str:
    """`name` behind the outermost `depth` folders that say something, which as a rule is its plugin."""
    telling = [part.lstrip(".") for part in parts if part not in _CONTAINERS and slug(part) != name]
    return slug("-".join([*telling[:depth], name]))


def _fingerprint(text: str) -> str:
    return sha256(os.fsencode(text))[7:15]
