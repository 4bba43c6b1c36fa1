"""Asks the registry for closures, verifies them, and installs them. It never resolves anything itself."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..attest.trust import Trust
from ..core.capabilities import Capability
from ..core.ceiling import denied
from ..core.closure import Member
from ..core.codec import DIGEST, decode, short
from ..core.coverage import coverage
from ..core.decision import Decision, refused, summaries
from ..core.errors import BadInput, VerificationFailed
from ..core.names import ref_label, skill_name
from ..core.protocol import EVIDENCE_KINDS, JobStatus, Query
from ..core.tree import File
from ..core.versions import semver_range
from .checking import check_locked
from .connection import Connection, this_machine
from .installing import Installation
from .layout import Layout
from .lock import LOCK_FILE, LockedRoot
from .project import EvidencePaths, Project
from .verification import Verified, check_answers, verified_files, verify_evidence
from .waiting import turns


class Wanted(Struct, frozen=True):
    query: Query
    root: str = ""
    """An admitted root, or its first digits, to take instead of resolving."""
    deny: tuple[Capability, ...] = ()
    """The consumer's own ceiling, checked here against the attested needs."""


class Signer(Struct, frozen=True):
    identity: str
    issuer: str


class Fetched(Struct, frozen=True):
    """`folder`, `signer` and `evidence` are set once the closure is installed."""

    decision: Decision
    folder: str | None = None
    signer: Signer | None = None
    evidence: EvidencePaths | None = None


def parse_spec(text: str) -> tuple[str, str]:
    """`NS/NAME[@RANGE]` as its name and range."""
    name, _, wanted = text.partition("@")
    return skill_name(name), "*" if wanted == "latest" else semver_range(wanted)


def decide(connection: Connection, wanted: Wanted) -> Decision:
    """The registry's word, not yet verified."""
    query = wanted.query
    asked: dict[str, str | int] = {
        "range": query.range,
        "platform": query.target.platform,
        "python": query.target.python,
        "features": ",".join(query.features),
        "default_features": str(query.default_features).lower(),
        "fit": str(query.fit).lower(),
        "root": wanted.root,
        "wait": 1,
    }
    connection.reporter(f"resolving {query.skill}")
    for _ in turns(query.skill):
        status, body = connection.exchange("GET", f"/skills/{query.skill}/closure", params=asked)
        if status != 202:
            break
        waiting = connection.parse(body, JobStatus)
        asked["job"] = waiting.job
        connection.reporter(waiting.progress or "waiting for a worker")
    if status == 200:
        return connection.parse(body, Decision)
    try:
        decision = decode(body, Decision)
    except BadInput:
        raise connection.refusal(status, body) from None
    if decision.outcome == "admitted":
        raise connection.refusal(status, body)
    return decision


def obtain(connection: Connection, wanted: Wanted, decision: Decision) -> Verified:
    """Downloads and verifies the evidence behind an admission."""
    root = decision.root or ""
    if not DIGEST.fullmatch(root) or not root[7:].startswith(wanted.root.strip().lower().removeprefix("sha256:")):
        raise VerificationFailed(f"The registry answered with another root than {wanted.root or 'a valid one'}.")
    connection.reporter(f"verifying {wanted.query.skill}")
    trust = connection.trust
    bundles = {kind: connection.read("GET", f"/roots/{root}/evidence/{kind}") for kind in EVIDENCE_KINDS}
    verified = verify_evidence(trust, root, bundles)
    check_answers(verified, wanted.query, pinned=bool(wanted.root))
    return verified


def fetch(
    connection: Connection, project: Project, wanted: Sequence[Wanted], into: Path, *, force: bool = False
) -> list[Fetched]:
    """Installs every closure and updates the lock, or, unless all are admitted, changes nothing."""
    project.lock()
    names = [item.query.skill for item in wanted]
    if len(set(names)) < len(names):
        raise BadInput("One fetch cannot name a skill twice.")
    decisions = [decide(connection, item) for item in wanted]
    if any(decision.outcome != "admitted" for decision in decisions):
        return [Fetched(decision) for decision in decisions]
    closures = [obtain(connection, item, decision) for item, decision in zip(wanted, decisions, strict=True)]
    over = [denied(verified.resolved, item.deny, "--deny") for item, verified in zip(wanted, closures, strict=True)]
    if any(over):
        return [Fetched(refused(d, refusals) if refusals else d) for d, refusals in zip(decisions, over, strict=True)]
    trust, into_name = connection.trust, project.into_name(into)
    with project.exclusively():
        lock = project.lock()
        _check_trust(connection, [root for root in lock.roots if root.skill in names])
        layout = Layout(lock, into_name, names)
        placed = [
            layout.place(v, item.query.range, trust.fingerprint) for item, v in zip(wanted, closures, strict=True)
        ]
        _install(connection, project, list(zip(placed, closures, strict=True)), force=force, write_lock=True)
    return [_fetched(project, trust, *result) for result in zip(decisions, placed, closures, strict=True)]


def sync(connection: Connection, project: Project, *, force: bool = False) -> list[Fetched]:
    """Installs exactly the lock, or, unless every root still stands, changes nothing."""
    locked = project.existing_lock().roots
    _check_trust(connection, locked)
    wanted = [Wanted(Query(root.skill, this_machine()), root.root) for root in locked]
    decisions = [decide(connection, item) for item in wanted]
    if any(decision.outcome != "admitted" for decision in decisions):
        return [Fetched(decision) for decision in decisions]
    closures = [obtain(connection, item, decision) for item, decision in zip(wanted, decisions, strict=True)]
    roots = list(zip(locked, closures, strict=True))
    for root, verified in roots:
        check_locked(root, verified)
    with project.exclusively():
        if project.lock().roots != locked:
            raise BadInput(f"{LOCK_FILE} changed while it was being installed; run `skillbound sync` again.")
        _install(connection, project, roots, force=force, write_lock=False)
    return [_fetched(project, connection.trust, *result) for result in zip(decisions, locked, closures, strict=True)]


def _check_trust(connection: Connection, locked: Sequence[LockedRoot]) -> None:
    for root in locked:
        if root.trust != connection.trust.fingerprint:
            raise VerificationFailed(
                f"{LOCK_FILE} has {root.skill} from the registry with the trust root {short(root.trust)}, and "
                f"{connection.url} has {short(connection.trust.fingerprint)}."
            )


def _install(
    connection: Connection, project: Project, roots: list[tuple[LockedRoot, Verified]], *, force: bool, write_lock: bool
) -> None:
    lock = project.lock().replacing([root for root, _ in roots])
    try:
        for _, verified in roots:
            project.keep_evidence(verified, connection.trust)
        Installation(project, partial(_download, connection), force=force).run(lock, roots, write_lock=write_lock)
    finally:
        project.drop_unlocked_evidence(project.lock())


def _download(connection: Connection, root: str, skill: Member) -> dict[str, File]:
    connection.reporter(f"downloading {ref_label(skill.ref)}")
    most = 2 * sum(entry.size + 2 * len(entry.path) + 1024 for entry in skill.files) + 65536
    archive = connection.read("GET", f"/roots/{root}/artifacts/{skill.digest}", most=most)
    return verified_files(archive, skill, connection.limits)


def _fetched(project: Project, trust: Trust, decision: Decision, locked: LockedRoot, verified: Verified) -> Fetched:
    """What the decision says of the closure is replaced by what was verified."""
    closure = verified.resolved.closure
    checked = {"members": summaries(closure), "coverage": coverage(verified.resolved), "target": closure.target}
    decision = replace(decision, skill=locked.skill, version=locked.version, excess=(), refusals=(), **checked)
    folder = f"{locked.into}/{locked.skills[0].folder}"
    return Fetched(decision, folder, Signer(trust.identity, trust.issuer), project.evidence_paths(locked.root))
