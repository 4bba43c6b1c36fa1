"""Whether skills that are being edited still fit their declarations."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...analysis.discovery.imports import load_need
from ...analysis.skill import analyse_skill
from ...core.closure import Closure, Member, Resolved
from ...core.decision import Decision, decide
from ...core.declaration import Declaration
from ...core.facts import Need, SkillFacts
from ...core.limits import Limits
from ...core.target import Target
from ...core.tree import DECLARATION_FILE, Files, entries_of, tree_digest


def skills_holding(paths: Iterable[Path]) -> list[Path]:
    """For each path, the nearest folder that has a declaration, up to the top of its repository."""
    found: dict[Path, None] = {}
    for path in map(Path, map(os.path.abspath, paths)):
        for folder in (path, *path.parents):
            if (folder / DECLARATION_FILE).is_file():
                found[Path(os.path.relpath(folder))] = None
            if (folder / DECLARATION_FILE).is_file() or (folder / ".git").exists():
                break
    return list(found)


def decide_alone(files: Files, declaration: Declaration, target: Target, limits: Limits) -> Decision:
    """The rule over the skill's own files, offline. As on publish, it holds with all features and with the default."""
    needs, entries, decisions = _needs(analyse_skill(files, limits), declaration), entries_of(files), []
    for features in (declaration.enabled(declaration.features), declaration.enabled()):
        skill = Member(declaration.id, declaration.version, "signed", tree_digest(entries), features, files=entries)
        present = tuple(need for need in needs if declaration.installs(need.file, features))
        closure = Closure(skill.ref, target, (skill,))
        decisions.append(decide(Resolved(closure, {skill.ref: declaration}, {skill.ref: present})))
    return max(decisions, key=lambda decision: len(decision.excess))


def _needs(facts: SkillFacts, declaration: Declaration) -> list[Need]:
    """Only a registry knows what dependencies bring, so an import is judged only where none could provide it."""
    declared = {"pypi": bool(declaration.pypi), "npm": bool(declaration.npm)}
    outside = [each for each in facts.imports if not declared[each.ecosystem] and not declaration.skills]
    return [*facts.needs, *map(load_need, outside)]
