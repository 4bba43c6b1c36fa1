"""The authority on disk: a manifest that names each key by URI, beside the key files of the embedded default."""

import os
import secrets
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding
from msgspec import Struct
from securesystemslib.signer import CryptoSigner

from ..core.codec import decode, pretty
from ..core.errors import BadInput
from .certificates import ca_certificate
from .formats import check_format
from .signers import FILE_SCHEME, Key
from .trust import Generation, Trust

STORE = "signing"
MANIFEST = "manifest.json"

# Stock verifiers ignore keys that start after their own clock, which may run behind the registry's.
_CLOCK_SKEW = timedelta(days=1)


class Signers(Struct, frozen=True):
    """The URIs of the current generation's private keys."""

    ca: str
    ct: str
    log: str
    leaf: str


class Manifest(Struct, frozen=True):
    trust: Trust
    signers: Signers
    leaf_key: bytes
    """The public half. Clients learn it from each certificate, so it is not part of the trust."""
    format: int = 1

    def __post_init__(self) -> None:
        check_format(self.format)


def open_manifest(folder: Path, now: datetime) -> Manifest:
    """Creates the keys on first use. After that it reads no private key."""
    store = folder / STORE
    try:
        if not store.exists():
            _create(store, now)
        return decode((store / MANIFEST).read_bytes(), Manifest, f"The signing manifest {store / MANIFEST}")
    except OSError as error:
        raise BadInput(f"The signing keys at {error.filename or store} cannot be used: {error.strerror}.") from None


def _create(store: Path, now: datetime) -> None:
    """One rename publishes every file. It fails if another process got there first, whose keys then stand."""
    store.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{store.name}-", dir=store.parent))
    try:
        for name, content in _first_generation(now).items():
            _write_private(staging / name, content)
        _sync(staging)
        try:
            staging.rename(store)
        except OSError:
            if not store.exists():
                raise
        _sync(store.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _first_generation(now: datetime) -> dict[str, bytes]:
    private = {f"{role}-1.pem": CryptoSigner.generate_ecdsa() for role in Signers.__struct_fields__}
    ca, ct, log, leaf = map(Key, private.values())
    registry_id, start = secrets.token_hex(16), now - _CLOCK_SKEW
    certificate = ca_certificate(ca, registry_id, start).public_bytes(Encoding.DER)
    trust = Trust(
        identity=f"urn:skillbound:registry:{registry_id}:admission",
        issuer=f"https://{registry_id}.skillbound.invalid",
        log_host=f"log.{registry_id}.skillbound.invalid",
        generations=(Generation(certificate, ct.spki, log.spki, int(start.timestamp())),),
    )
    manifest = Manifest(trust, Signers(*(FILE_SCHEME + name for name in private)), leaf.spki)
    return {name: signer.private_bytes for name, signer in private.items()} | {MANIFEST: pretty(manifest)}


def _write_private(path: Path, content: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
