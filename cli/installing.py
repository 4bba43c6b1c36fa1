"""`fetch`, `sync` and `verify`."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from ..client import checking, fetching
from ..client.checking import Checked
from ..client.fetching import Fetched, Wanted
from ..client.project import Project
from ..core.capabilities import Capability
from ..core.codec import plain
from ..core.declaration_file import feature_name
from ..core.protocol import Query
from ..core.text import counted
from . import decisions
from .common import EXIT_CODES, Output, command, styled, target_of, target_options, worst

AGENT_FOLDERS = {
    "claude": ".claude/skills",
    "codex": ".agents/skills",
    "cursor": ".agents/skills",
    "openclaw": "skills",
}
_FORCE = click.option("--force", is_flag=True, help="Replace local edits, and folders that Skillbound did not install.")


@command()
@click.argument("specs", metavar="NS/NAME[@RANGE]...", nargs=-1, required=True)
@click.option("--into", metavar="DIR", type=click.Path(path_type=Path), help="Install each skill as DIR/NAME/.")
@click.option("--agent", type=click.Choice(list(AGENT_FOLDERS)), help="Install where this agent looks for skills.")
@click.option("--root", default="", metavar="ROOT", help="Install this admitted root instead of resolving.")
@click.option("--fit", is_flag=True, help="Take the newest versions that stay within every declaration.")
@click.option("--feature", "features", multiple=True, metavar="NAME", help="Turn a feature of the skill on.")
@click.option("--no-default-features", is_flag=True, help="Leave the skill's default features off.")
@click.option(
    "--deny", multiple=True, metavar="CAPABILITY", help="Refuse a closure that needs this, whoever signed it."
)
@target_options
@_FORCE
def fetch(
    output: Output,
    specs: tuple[str, ...],
    into: Path | None,
    agent: str | None,
    root: str,
    fit: bool,
    features: tuple[str, ...],
    no_default_features: bool,
    deny: tuple[str, ...],
    platform: str | None,
    python: str | None,
    force: bool,
) -> int:
    """Resolve a skill to its newest closure, verify it, install it, and record it in skillbound.lock.

    Name several skills to update together those that share a dependency.
    """
    if root and (len(specs) > 1 or fit or features or no_default_features or platform or python):
        raise click.UsageError("--root names one whole closure, so it takes one skill and no option that resolves.")
    on, target = tuple(sorted(set(map(feature_name, features)))), target_of(platform, python)
    named = [fetching.parse_spec(spec) for spec in specs]
    ceiling = tuple(Capability(name) for names in deny for name in names.split(","))
    wanted = [
        Wanted(Query(name, target, within, on, not no_default_features, fit), root, ceiling) for name, within in named
    ]
    project = Project()
    folder = _install_folder(project, into, agent, [name for name, _ in named])
    with output.connect() as connection:
        results = fetching.fetch(connection, project, wanted, folder, force=force)
    documents = [_document(result) for result in results]
    where = f" --agent {agent}" if agent else f" --into {shlex.quote(str(folder))}"
    output.result(documents[0] if len(specs) == 1 else {"results": documents}, _lines(results, where))
    return worst(EXIT_CODES[result.decision.outcome] for result in results)


@command()
@_FORCE
def sync(output: Output, force: bool) -> int:
    """Install exactly the roots in skillbound.lock, whatever has been published since."""
    project = Project()
    project.existing_lock()
    with output.connect() as connection:
        results = fetching.sync(connection, project, force=force)
    output.result({"results": [_document(result) for result in results]}, _lines(results, ""))
    return worst(EXIT_CODES[result.decision.outcome] for result in results)


@command()
def verify(output: Output) -> int:
    """Check the evidence and every installed file against skillbound.lock, with no network."""
    results = checking.verify(Project())
    ok = all(result.ok for result in results)
    output.result({"ok": ok, "roots": results}, (line for result in results for line in _checked(result)))
    return 0 if ok else 4


def _install_folder(project: Project, into: Path | None, agent: str | None, skills: list[str]) -> Path:
    if into and agent:
        raise click.UsageError("Give --into or --agent, not both.")
    if into or agent:
        return into or Path(AGENT_FOLDERS[agent or ""])
    roots = project.lock().roots
    known = {root.into for root in roots if root.skill in skills} or {root.into for root in roots}
    if len(known) != 1:
        raise click.UsageError(f"Say where to install: --into DIR, or --agent {'|'.join(AGENT_FOLDERS)}.")
    return Path(known.pop())


def _document(result: Fetched) -> dict[str, object]:
    installed = {"folder": result.folder, "signer": result.signer, "evidence": result.evidence} if result.folder else {}
    return {**plain(result.decision), **installed}


def _lines(results: list[Fetched], where: str) -> Iterator[str]:
    for result in results:
        decision = result.decision
        if result.folder:
            yield from decisions.admission(decision)
            yield f"  verified and installed in {result.folder}"
        elif decision.outcome != "admitted":
            yield from decisions.rejection(decision)
            yield ""
            yield "Nothing was installed."
            yield from decisions.consumer_advice(decision, where)
            yield from decisions.publisher_advice(decision)


def _checked(result: Checked) -> Iterator[str]:
    subject = f"  {result.skill} {result.version}"
    if result.ok:
        yield styled(("verified", "green"), f"{subject}: {counted(result.files, 'file')} as attested")
    else:
        yield styled(
            ("failed", "red"), f"{subject}: {result.problem or 'the installed files are not the attested ones'}"
        )
    yield from (f"  {difference.change:<8} {difference.path}" for difference in result.differences)
    if result.differences:
        yield "  To restore them: skillbound sync --force"
    if result.unchecked:
        yield f"  not checked: {counted(len(result.unchecked), 'file')} of Python's bytecode cache, which sync removes"
