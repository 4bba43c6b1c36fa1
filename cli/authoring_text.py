"""How the results of `scan`, `init` and `import` read."""

import os
import shlex
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from ..client.authoring.scan import ScannedSkill, ScanReport
from ..core.facts import Lint, Need
from ..core.names import label
from ..core.text import counted, excerpt
from .common import styled

if TYPE_CHECKING:
    from ..client.authoring.importing import ImportedSkill, Outcome
    from ..client.authoring.initialising import Initialised
    from ..client.authoring.writing import Grant

_WIDTH = 110
_COLOURS = {"admitted": "green", "drafted": "bold", "unchanged": "dim", "indeterminate": "yellow"}


def scanned(report: ScanReport) -> Iterator[str]:
    for skill in report.skills:
        yield from _scanned_skill(skill)
        yield ""
    for error in report.errors:
        yield styled(("error", "red"), f"  {error.path}: {error.message}")
    findings = counted(sum(len(skill.findings) for skill in report.skills), "finding")
    yield f"{counted(len(report.skills), 'skill')} scanned: {findings}, {counted(len(report.errors), 'error')}."


def _scanned_skill(skill: ScannedSkill) -> Iterator[str]:
    yield styled((skill.name, "bold"), f"  {skill.path}")
    for finding in skill.findings:
        colour = "red" if finding.severity in ("high", "critical") else "yellow"
        yield styled(
            "  ", (finding.severity, colour), f"  {finding.rule}  {finding.file}:{finding.line}  {finding.reason}"
        )
    places: dict[str, list[Need]] = defaultdict(list)
    for need in skill.needs:
        places[need.capability].append(need)
    width = min(max(map(len, places), default=0), 44)
    for capability, (first, *others) in places.items():
        more = f" and {counted(len(others), 'other file')}" if others else ""
        yield f"  {capability:{width}}  {first.file}:{first.line}{more}"
    if not places:
        yield "  needs nothing"
    yield from _listed("depends on", [*(each.id for each in skill.dependencies), *(f"../{s}" for s in skill.siblings)])
    yield from _remarks((), skill.lints, skill.left_out)


def initialised(drafted: "Initialised") -> Iterator[str]:
    subject = f"{drafted.name} {drafted.version}"
    yield f"Wrote {drafted.path} for {subject}." if drafted.written else f"{drafted.path} already covers {subject}."
    yield from _listed("now depends on", map(label, drafted.dependencies))
    yield from _grants(drafted.grants)
    yield from _remarks(drafted.notes, drafted.lints, drafted.left_out)
    yield ""
    if drafted.obstacle:
        yield styled(("The registry will not admit it yet:", "red"), f" {drafted.obstacle}")
        return
    yield "Next: read it, since your signature allows all that it grants. Then:"
    if drafted.version_taken:
        yield f"  raise its version, as {drafted.version} is published with other content"
    for folder in drafted.to_draft:
        yield f"  skillbound init {shlex.quote(folder)} --namespace {drafted.name.partition('/')[0]} --update"
    yield f"  skillbound publish {shlex.join([os.path.dirname(drafted.path) or '.', *drafted.to_publish])}"


def proposed(skills: Sequence["ImportedSkill"]) -> Iterator[str]:
    """Every new grant, before anything is signed."""
    new = {f"skill:{skill.name}" for skill in skills if skill.outcome == "drafted" and not skill.previous}
    for skill in skills:
        if skill.outcome == "drafted":
            change = f"was {skill.previous}" if skill.previous else "new"
            yield styled((f"{skill.name} {skill.version}", "bold"), f"  ({change})  {skill.path}")
            yield from _listed("depends on", map(label, skill.dependencies))
            # What a new skill passes on to another new one is shown once, under that one's own name.
            passed_on = {grant.member for grant in skill.grants if grant.member in new and not skill.previous}
            yield from _grants([grant for grant in skill.grants if grant.member not in passed_on])
            if passed_on:
                yield f"  grants {counted(len(passed_on), 'other new skill')} what each is listed with, and `use` of it"
            yield from _remarks(skill.notes, (), skill.left_out)
        elif skill.message:
            yield styled((skill.name, "red"), f"  will not be published: {excerpt(skill.message, 400)}")


def imported(skills: Sequence["ImportedSkill"], counts: "Counter[Outcome]") -> Iterator[str]:
    """Failures come last, where they are seen."""
    width = max((len(skill.name) for skill in skills), default=0)
    yield ""
    for skill in sorted(skills, key=lambda skill: bool(skill.message)):
        if skill.outcome != "unchanged":
            detail = f"{skill.path}: {skill.message}" if skill.message else skill.version
            outcome = (f"{skill.outcome:13}", _COLOURS.get(skill.outcome, "red"))
            yield styled(outcome, f" {skill.name:{width}}  {detail}")
    totals = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common())
    yield f"{counted(len(skills), 'skill')}: {totals}."


def _grants(grants: Sequence["Grant"]) -> Iterator[str]:
    members: dict[str, list[str]] = defaultdict(list)
    for grant in grants:
        members[grant.member].append(grant.capability)
    for member, capabilities in members.items():
        yield from _listed(f"newly grants {'itself' if member == 'self' else label(member)}:", capabilities)
    if not grants:
        yield "  grants nothing new"


def _listed(heading: str, items: Iterable[str]) -> list[str]:
    text = ", ".join(items)
    return textwrap.wrap(
        text and f"{heading} {text}",
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="      ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _remarks(notes: Sequence[str], lints: Sequence[Lint], left_out: Sequence[str]) -> Iterator[str]:
    yield from (styled("  ", ("note", "yellow"), f"  {note}") for note in notes)
    yield from (styled("  ", ("lint", "dim"), f"  {lint.message}") for lint in lints)
    yield from _listed("left out:", left_out)
