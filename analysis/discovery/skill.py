"""Gathers every clue to one skill's dependencies into one list, each dependency once."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from ...core.base.errors import BadInput
from ...core.base.limits import Limits
from ...core.base.names import kind_of
from ...core.base.text import excerpt
from ...core.capability.needs_and_findings import Import, Lint, Need, SkillFacts
from ...core.declaration.tree import Files
from ..source.frontmatter import Frontmatter, read_frontmatter
from ..texts import Texts
from . import agent_manifests, lockfiles, npm_manifests, python_manifests
from .documents import Document, documents_of
from .endpoints import read_models, read_services
from .found import Clue, Found, Manifest, Package, Pin, Sibling, Unusable, text_at
from .instructed import Instructions
from .named_skills import NamedSkill, read_named_skills
from .optional import with_optional
from .packages import gather
from .plugin import Plugin, enclosing_plugin
from .required import read_required
from .siblings import is_skill_beside, read_links

T = TypeVar("T")
Reader = Callable[[Manifest, Files], Iterator[Clue]]

_READERS: dict[str, Reader] = {
    r"(?:.*/)?(?:(?:[\w.]+[-_.])?requirements(?:[-_.][\w.-]+)?|requirements/[\w.-]+)\.(?:txt|in)": (
        python_manifests.read_requirements
    ),
    r"(?:.*/)?pyproject\.toml": python_manifests.read_pyproject,
    r"(?:.*/)?package\.json": npm_manifests.read_package_json,
    r"(?:.*/)?(?:package-lock|npm-shrinkwrap)\.json": lockfiles.read_npm_lock,
    r"(?:.*/)?yarn\.lock": lockfiles.read_yarn_lock,
    r"(?:.*/)?pnpm-lock\.yaml": lockfiles.read_pnpm_lock,
    r"(?:.*/)?(?:(?:uv|poetry|pdm)\.lock|pylock\.toml)": lockfiles.read_python_lock,
    r"agents/openai\.ya?ml": agent_manifests.read_openai_yaml,
    r"apm\.ya?ml": agent_manifests.read_apm,
    r"\.mcp\.json": agent_manifests.read_mcp_json,
}
_ANY_MANIFEST = re.compile("|".join(f"({pattern})" for pattern in _READERS), re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(?:/(?:tmp|path|data)/|\.\./|(?![/~$.])).+")


class Discovery(Struct, frozen=True):
    version: str = ""
    """As the skill, or else its plugin, states it. It need not be SemVer."""
    found: tuple[Found, ...] = ()
    siblings: tuple[Sibling, ...] = ()
    pins: tuple[Pin, ...] = ()
    unusable: tuple[Unusable, ...] = ()
    unexplained: tuple[Import, ...] = ()
    """Imports that no package in `found` is known to provide."""
    lints: tuple[Lint, ...] = ()
    required: tuple[Found, ...] = ()
    """System programs and variables."""
    named_skills: tuple[NamedSkill, ...] = ()
    """Those that it says to use and that do not stand beside it. Its collection may hold them elsewhere."""
    broad: tuple[Need, ...] = ()
    """Reads and writes of whichever file the user means, which a draft grants with no scope."""


def discover(
    files: Files, facts: SkillFacts, limits: Limits, folder: Path | None = None, texts: Texts | None = None
) -> Discovery:
    """Asks no index. With `folder`, where the skill stands, it also reads the plugin and the skills around it."""
    frontmatter, texts = read_frontmatter(files, limits), texts or Texts(files)
    folder = folder and folder.resolve()
    plugin = enclosing_plugin(folder, limits) if folder else Plugin()
    clues = [
        *_manifests(files, frontmatter, limits),
        *plugin.clues,
        *read_links(texts, folder),
        *read_models(texts, facts),
        *read_services(files, facts),
    ]
    if folder and frontmatter.name not in ("", folder.name):
        clues.append(Lint("name-folder", f'The name "{excerpt(frontmatter.name)}" differs from that of its folder.'))
    documents, imports = documents_of(texts, limits), list(facts.imports)
    text = Instructions(texts, documents, imports)
    found, unusable, unexplained = gather(_only(Found, clues), _only(Unusable, clues), imports, text)
    found, elsewhere = npm_manifests.without_private(with_optional(found, unusable, files), files), []
    for skill in read_named_skills(documents.values()):
        if folder and is_skill_beside(folder, skill.name) and (not plugin.name or skill.plugin in ("", plugin.name)):
            clues += [Sibling(skill.name, skill.file, skill.line)] if skill.name != folder.name else []
        else:
            elsewhere.append(skill)
    siblings = {sibling.folder: sibling for sibling in reversed(_only(Sibling, clues))}
    return Discovery(
        frontmatter.version or _apm_version(files, limits) or plugin.version,
        tuple(sorted(found, key=lambda item: item.id)),
        tuple(siblings[name] for name in sorted(siblings) if folder and is_skill_beside(folder, name)),
        _agreed(_only(Pin, clues), {kind_of(item.id) for item in found if isinstance(item.dependency, Package)}),
        tuple(unusable),
        tuple(unexplained),
        tuple(dict.fromkeys(_only(Lint, clues))),
        tuple(read_required(files, frontmatter, documents, facts.needs, found)),
        tuple(elsewhere),
        (*_placeholders(facts.needs, files, frontmatter, documents), *facts.saves),
    )


def _only(kind: type[T], clues: Iterable[Clue]) -> list[T]:
    return [clue for clue in clues if isinstance(clue, kind)]


def _manifests(files: Files, frontmatter: Frontmatter, limits: Limits) -> Iterator[Clue]:
    """Nearest to the top first. A manifest that cannot be read is a lint: agents run the skill regardless."""
    readers = list(_READERS.values())
    for path in sorted(files, key=lambda path: (path.count("/"), path)):
        data = files[path].data
        try:
            if path == frontmatter.path:
                yield from agent_manifests.read_openclaw(Manifest(path, data, limits), frontmatter)
            elif (match := _ANY_MANIFEST.fullmatch(path)) and match.lastindex:
                yield from readers[match.lastindex - 1](Manifest(path, data, limits), files)
            elif b"# /// script" in data and posixpath.splitext(path)[1] in (".py", ""):
                yield from python_manifests.read_inline_metadata(Manifest(path, data, limits), files)
        except BadInput as error:
            yield Lint("manifest", f"{error} Dependencies in {excerpt(path)} may be missed.")


def _apm_version(files: Files, limits: Limits) -> str:
    with suppress(BadInput, KeyError):
        return text_at(Manifest("apm.yml", files["apm.yml"].data, limits).yaml(), "version")
    return ""


def _placeholders(
    needs: Iterable[Need], files: Files, frontmatter: Frontmatter, documents: Mapping[str, Document]
) -> Iterator[Need]:
    """An example's `graph.pkl` stands for whichever file the user means. What the host runs as written does not."""
    for need in needs:
        path, document = need.capability.scope, documents.get(need.file)
        if need.capability.name not in ("fs.read", "fs.write") or not document or not _PLACEHOLDER.fullmatch(path):
            continue
        line = document.markdown.line(need.line)
        in_frontmatter = need.file == frontmatter.path and need.line < frontmatter.body_line
        if path not in files and not in_frontmatter and "!`" not in line.text and "```!" not in line.text:
            yield need


def _agreed(pins: list[Pin], ecosystems: set[str]) -> tuple[Pin, ...]:
    """A pin holds for the whole closure, so one that two lockfiles disagree on is left out."""
    ranges = defaultdict(set)
    for pin in pins:
        ranges[pin.member].add(pin.range)
    first = {pin.member: pin for pin in reversed(pins) if kind_of(pin.member) in ecosystems}
    return tuple(first[member] for member in sorted(first) if len(ranges[member]) == 1)
