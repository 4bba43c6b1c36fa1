"""What skills need and what looks hostile in them, with no registry and no index."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ...analysis.discovery.found import Found
from ...analysis.discovery.imports import load_need, named_provider
from ...analysis.discovery.skill import discover
from ...analysis.pool import Pool
from ...analysis.skill import analyse_skill
from ...analysis.source.collection import FoundSkill, find_skills
from ...analysis.source.reading import read_skill
from ...analysis.texts import Texts
from ...core.base.errors import BadInput, NotFound, SkillboundError
from ...core.base.limits import Limits
from ...core.base.names import kind_of
from ...core.base.text import printable
from ...core.capability.needs_and_findings import SEVERITIES, Finding, Lint, Need, Severity
from ...core.declaration.model import NamedPackage
from ...core.declaration.parse import parse_declaration
from ...core.declaration.tree import DECLARATION_FILE, Files
from .drafting.survey import Failure, on_every_core
from .mcp_configurations import find_configurations, is_configuration, outside_skills, scan_configuration


class ScannedDependency(Struct, frozen=True, omit_defaults=True):
    id: str
    file: str
    line: int
    named: str = ""
    """Why a package would be named and not pinned, as far as that shows with no index."""


class ScannedSkill(Struct, frozen=True):
    path: str
    name: str
    needs: tuple[Need, ...]
    findings: tuple[Finding, ...]
    dependencies: tuple[ScannedDependency, ...] = ()
    """What `init` would declare, apart from the skills beside it, which need a namespace."""
    siblings: tuple[str, ...] = ()
    lints: tuple[Lint, ...] = ()
    left_out: tuple[str, ...] = ()
    kind: Literal["skill", "mcp"] = "skill"
    """An MCP configuration outside any skill has findings only, and its `path` is the file itself."""
    requires: tuple[ScannedDependency, ...] = ()
    """As `program:NAME` and `variable:NAME`."""


class ScanError(Struct, frozen=True):
    path: str
    message: str
    reason: str


class ScanReport(Struct, frozen=True):
    skills: tuple[ScannedSkill, ...]
    errors: tuple[ScanError, ...]
    format: int = 1

    def findings_from(self, severity: Severity) -> int:
        wanted = SEVERITIES[SEVERITIES.index(severity) :]
        return sum(finding.severity in wanted for skill in self.skills for finding in skill.findings)


def scan(paths: Sequence[Path], limits: Limits, advance: Callable[[int, int], None]) -> ScanReport:
    """`advance` is told how many skills are done, and of how many."""
    configurations = find_configurations(paths)
    try:
        found = find_skills([path for path in paths if not is_configuration(path)], limits)
    except NotFound:
        if not configurations or not all(map(os.path.exists, paths)):
            raise
        found = []
    skills, errors = [], []
    for done, result in enumerate(on_every_core(partial(_read_and_scanned, limits), found, limits), 1):
        if isinstance(result, Failure):
            errors.append(_error(result.path, result.error))
        else:
            skills.append(result)
        advance(done, len(found))
    for path in outside_skills(configurations, [skill.path for skill in found]):
        try:
            findings = scan_configuration(path, limits)
            skills.append(ScannedSkill(printable(str(path)), printable(path.name), (), findings, kind="mcp"))
        except SkillboundError as error:
            errors.append(_error(path, error))
    return ScanReport(tuple(skills), tuple(errors))


def _error(path: Path, error: SkillboundError) -> ScanError:
    return ScanError(printable(str(path)), str(error), error.reason)


def _read_and_scanned(limits: Limits, skill: FoundSkill, pool: Pool | None) -> ScannedSkill:
    source = read_skill(skill.path, limits, skill.repository)
    given = os.fsencode(skill.path), skill.name, source.files, tuple(map(printable, source.left_out)), limits
    return pool.call(_scanned, *given) if pool else _scanned(*given)


def _scanned(location: bytes, name: str, files: Files, left_out: tuple[str, ...], limits: Limits) -> ScannedSkill:
    """`location` is in bytes, as not every path is text that can be sent to another process."""
    path, texts = Path(os.fsdecode(location)), Texts(files)
    facts = analyse_skill(files, limits, with_uses=False, texts=texts)
    discovery = discover(files, facts, limits, path if path.is_dir() else None, texts)
    declared, lints = set[str](), [*facts.lints, *discovery.lints]
    try:
        with suppress(KeyError):
            declaration = parse_declaration(files[DECLARATION_FILE].data)
            declared = {d.id for d in declaration.pypi} | {f"npm:{d.alias or d.name}" for d in declaration.npm}
    except BadInput as error:
        lints.append(Lint("declaration", str(error)))
    outside = [each for each in discovery.unexplained if not named_provider(each, declared)]
    named = [found for found in discovery.found if isinstance(found.dependency, NamedPackage)]
    outside += [each for found in named for each in found.imports if not named_provider(each, declared)]
    foreign = [each for each in discovery.unusable if kind_of(each.member) in ("pypi", "npm")]
    loads = {(need.capability, need.file): need for need in map(load_need, reversed(outside))}
    return ScannedSkill(
        printable(str(path)),
        name,
        tuple(sorted((loads | {(need.capability, need.file): need for need in (*facts.saves, *facts.needs)}).values())),
        facts.findings,
        (
            *map(_dependency, discovery.found),
            *(ScannedDependency(e.member, e.file, e.line, "unavailable") for e in foreign),
        ),
        tuple(sibling.folder for sibling in discovery.siblings),
        tuple(lints),
        left_out,
        requires=tuple(map(_dependency, discovery.required)),
    )


def _dependency(found: Found) -> ScannedDependency:
    named = found.dependency.reason if isinstance(found.dependency, NamedPackage) else ""
    return ScannedDependency(found.id, found.file, found.line, named)
