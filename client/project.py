"""A folder that holds a lock, and beside it in `.skillbound/` the evidence for each locked root."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from msgspec import Struct

from ..attest.statements import CLOSURE_TYPE
from ..attest.trust import Trust
from ..core.codec import pretty, short
from ..core.errors import BadInput, VerificationFailed
from ..core.graph import graph_of
from .disk import read_versioned, write_atomically
from .lock import LOCK_FILE, Lock, LockedRoot
from .verification import Verified, verify_evidence

STATE_FOLDER = ".skillbound"


class EvidencePaths(Struct, frozen=True):
    attestation: str
    predicate_type: str
    closure: str
    cyclonedx: str
    spdx: str
    cyclonedx_bundle: str
    spdx_bundle: str
    trusted_root: str
    trust_config: str


class Project:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = (folder or Path.cwd()).absolute()
        self.lock_file = self.folder / LOCK_FILE
        self.state = self.folder / STATE_FOLDER

    def lock(self) -> Lock:
        return read_versioned(self.lock_file, Lock) or Lock()

    def existing_lock(self) -> Lock:
        if not self.lock_file.exists():
            raise BadInput(f"There is no {LOCK_FILE} in {self.folder}; `skillbound fetch` writes one.")
        return self.lock()

    def locked(self, skill: str) -> LockedRoot:
        if not (found := next((root for root in self.existing_lock().roots if root.skill == skill), None)):
            raise BadInput(f"{LOCK_FILE} does not hold {skill}; run `skillbound fetch {skill}` first.")
        return found

    def into_name(self, folder: Path) -> str:
        """How the lock spells an install folder: so that it means the same in every checkout where it can."""
        full = (self.folder / folder.expanduser()).resolve()
        for base, prefix in ((self.folder.resolve(), ""), (Path.home().resolve(), "~/")):
            if full.is_relative_to(base):
                return prefix + full.relative_to(base).as_posix()
        return full.as_posix()

    def into_path(self, name: str) -> Path:
        return Path.home() / name[2:] if name.startswith("~/") else self.folder / name

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """One process changes a project at a time."""
        write_atomically(self.state / ".gitignore", b"*\n", replace=False)
        with FileLock(self.state / "busy"):
            yield

    def evidence_paths(self, root: str) -> EvidencePaths:
        folder = self._evidence(root)
        return EvidencePaths(
            attestation=str(folder / "attestation.sigstore.json"),
            predicate_type=CLOSURE_TYPE,
            closure=str(folder / "closure.json"),
            cyclonedx=str(folder / "inventory.cdx.json"),
            spdx=str(folder / "inventory.spdx.json"),
            cyclonedx_bundle=str(folder / "cyclonedx.sigstore.json"),
            spdx_bundle=str(folder / "spdx.sigstore.json"),
            trusted_root=str(folder / "trusted_root.json"),
            trust_config=str(folder / "trust_config.json"),
        )

    def keep_evidence(self, verified: Verified, trust: Trust) -> None:
        paths = self.evidence_paths(verified.root)
        contents = {
            paths.attestation: verified.bundles["attestation"],
            paths.closure: pretty(graph_of(verified.resolved.closure)),
            paths.cyclonedx: verified.predicates["cyclonedx"],
            paths.spdx: verified.predicates["spdx"],
            paths.cyclonedx_bundle: verified.bundles["cyclonedx"],
            paths.spdx_bundle: verified.bundles["spdx"],
            paths.trusted_root: trust.trusted_root_json(),
            paths.trust_config: trust.trust_config_json(),
            str(self._evidence(verified.root) / "trust.json"): pretty(trust),
        }
        for name, data in contents.items():
            if not (path := Path(name)).is_file() or path.read_bytes() != data:
                write_atomically(path, data)

    def drop_unlocked_evidence(self, lock: Lock) -> None:
        wanted = {self._evidence(root.root) for root in lock.roots}
        for folder in (self.state / "evidence").glob("*"):
            if folder not in wanted:
                shutil.rmtree(folder, ignore_errors=True)

    def verified(self, locked: LockedRoot) -> Verified:
        """Checks the kept evidence again, offline, against the trust root that the lock names."""
        attestation = Path(self.evidence_paths(locked.root).attestation)
        try:
            trust = read_versioned(self._evidence(locked.root) / "trust.json", Trust)
        except BadInput as error:
            raise VerificationFailed(str(error)) from None
        if trust is None or not attestation.is_file():
            raise VerificationFailed(f"The evidence for {locked.skill} is not here; run `skillbound sync`.")
        if trust.fingerprint != locked.trust:
            raise VerificationFailed(
                f"The trust root kept for {locked.skill} is not {short(locked.trust)} of the lock."
            )
        return verify_evidence(trust, locked.root, {"attestation": attestation.read_bytes()})

    def _evidence(self, root: str) -> Path:
        return self.state / "evidence" / root.removeprefix("sha256:")
