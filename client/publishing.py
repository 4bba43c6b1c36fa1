"""Signs and publishes skills, and tries them out without publishing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from ..analysis.source.archive import pack
from ..analysis.source.frontmatter import read_frontmatter
from ..analysis.source.reading import refuse_secrets
from ..attest.release import Release, sign_release
from ..core.codec import encode
from ..core.components import components
from ..core.decision import Decision
from ..core.declaration import Declaration
from ..core.declaration_file import parse_declaration
from ..core.errors import BadInput, Indeterminate, SkillboundError, Unauthenticated
from ..core.limits import Limits
from ..core.protocol import JobStatus, Problem, Verdict
from ..core.target import Target
from ..core.tree import DECLARATION_FILE, Files, entries_of, tree_digest
from ..core.versions import semver_key, semver_satisfies
from .connection import Connection
from .waiting import turns

Part = tuple[str, tuple[str, bytes]]


class Draft(Struct, frozen=True):
    """A skill that is ready to be signed."""

    files: Files
    declaration: Declaration
    source: str = ""
    """The repository and commit that it came from."""

    @classmethod
    def of(cls, files: Files, limits: Limits, source: str = "") -> "Draft":
        """Refuses here what the registry would refuse after the upload."""
        read_frontmatter(files, limits)
        refuse_secrets(files)
        if DECLARATION_FILE not in files:
            raise BadInput(f"The skill has no {DECLARATION_FILE}; `skillbound init DIR --namespace NS` drafts one.")
        limits.check("declaration_bytes", len(files[DECLARATION_FILE].data), DECLARATION_FILE)
        return cls(files, parse_declaration(files[DECLARATION_FILE].data), source)


class Published(Struct, frozen=True):
    """How one draft fared: a decision, or a problem, or with `wait=False` only its job."""

    draft: Draft
    decision: Decision | None = None
    problem: Problem | None = None
    job: int | None = None


def publish(
    connection: Connection, drafts: Sequence[Draft], target: Target, *, wait: bool = True
) -> Iterator[Published]:
    """Publishes in dependency order, each cycle together, and continues past a failure.

    Without `wait`, only those that a later draft depends on are waited for.
    """
    needs = _needs(drafts)
    for group in components(needs):
        together = [drafts[int(position)] for position in group]
        awaited = wait or any(not set(group).isdisjoint(needs[other]) for other in needs if other not in group)
        try:
            parts = [part for draft in together for part in _signed_parts(connection, draft)]
            job = _submit(connection, "/publications", parts, target)
            if not awaited:
                yield from (Published(draft, job=job) for draft in together)
                continue
            decided = _decisions(connection, job, len(together))
        except Unauthenticated:
            raise
        except SkillboundError as error:
            yield from (Published(draft, problem=Problem.of(error)) for draft in together)
        else:
            yield from (Published(draft, decision, job=job) for draft, decision in zip(together, decided, strict=True))


def dry_run(
    connection: Connection, skills: Sequence[Files], target: Target, progress: Callable[[str], None] | None = None
) -> Verdict:
    """Decides unsigned skills, with every feature on, as if published together. The decisions are in their order."""
    parts = [("archive", ("skill.zip", _packed(files, connection.limits))) for files in skills]
    job = _submit(connection, "/dry-runs", parts, target)
    return Verdict(_decisions(connection, job, len(skills), progress))


def _needs(drafts: Sequence[Draft]) -> dict[str, list[str]]:
    """By position, the drafts that must be decided first. Versions of one skill go oldest first."""
    needs: dict[str, list[str]] = {str(position): [] for position in range(len(drafts))}
    named: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for position, draft in enumerate(drafts):
        named[draft.declaration.name].append((draft.declaration.version, str(position)))
    for versions in named.values():
        for (_, older), (_, newer) in pairwise(sorted(versions, key=lambda pair: semver_key(pair[0]))):
            needs[newer].append(older)
    for position, draft in enumerate(drafts):
        for wanted in draft.declaration.skills:
            needs[str(position)] += [
                at for version, at in named[wanted.name] if semver_satisfies(version, wanted.range)
            ]
    return needs


def _signed_parts(connection: Connection, draft: Draft) -> list[Part]:
    declaration, files, home = draft.declaration, draft.files, connection.home
    connection.reporter(f"uploading {declaration.name} {declaration.version}")
    is_first = not home.key_file.exists()
    key = home.key()
    if is_first:
        connection.reporter.notice(f"Created your publisher key {key.id} in {home.key_file}; back it up.")
    tree = tree_digest(entries_of(files))
    release = Release(declaration.name, declaration.version, tree, files[DECLARATION_FILE].data, draft.source)
    return [
        ("release", ("release.json", encode(sign_release(release, key)))),
        ("archive", ("skill.zip", _packed(files, connection.limits))),
    ]


def _packed(files: Files, limits: Limits) -> bytes:
    archive = pack(files)
    limits.check("upload_bytes", len(archive), "The packed skill")
    return archive


def _submit(connection: Connection, path: str, parts: list[Part], target: Target) -> int:
    where = {"platform": target.platform, "python": target.python}
    return connection.call("POST", path, JobStatus, files=parts, params=where).job


def _decisions(
    connection: Connection, job: int, count: int, progress: Callable[[str], None] | None = None
) -> tuple[Decision, ...]:
    for _ in turns(f"job {job}"):
        status = connection.call("GET", f"/jobs/{job}", JobStatus, params={"wait": 1})
        if status.verdict:
            break
        (progress or connection.reporter)(status.progress or "waiting for a worker")
    assert status.verdict is not None
    if status.verdict.problem:
        raise status.verdict.problem.error()
    if len(status.verdict.decisions) != count:
        raise Indeterminate(f"The registry did not decide every skill of job {job}.")
    return status.verdict.decisions
