"""The publisher's signature over one version of a skill."""

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct

from ..core.codec import Digest, decode, encode, sha256
from ..core.errors import BadInput, VerificationFailed
from .formats import check_format
from .intoto import PAYLOAD_TYPE, Envelope, Signature, read_statement, signed_bytes, statement

RELEASE_TYPE = "urn:skillbound:predicate:release:v1"


class Release(Struct, frozen=True):
    name: str
    version: str
    tree: Digest
    declaration: bytes
    """The bytes of skillbound.toml."""
    source: str = ""
    """The repository and commit that the skill came from, on the publisher's word."""


class SignedRelease(Struct, frozen=True, tag_field="form", tag="key"):
    """A release signed with a publisher's own key. The `form` tag leaves room for other kinds of signer."""

    envelope: Envelope
    public_key: bytes
    """DER SubjectPublicKeyInfo."""
    format: int = 1

    def __post_init__(self) -> None:
        check_format(self.format)


class _Predicate(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    version: str
    declaration: bytes
    source: str


class PublisherKey:
    """An Ed25519 key, whose signatures are deterministic: publishing the same content again gives the same bytes."""

    def __init__(self, private: Ed25519PrivateKey) -> None:
        self._private = private
        self.public_key = _spki(private.public_key())
        self.id = sha256(self.public_key)

    @classmethod
    def generate(cls) -> "PublisherKey":
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def from_pem(cls, pem: bytes) -> "PublisherKey":
        try:
            private = serialization.load_pem_private_key(pem, None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            private = None
        if not isinstance(private, Ed25519PrivateKey):
            raise BadInput("The publisher key is not an unencrypted Ed25519 private key in PEM form.")
        return cls(private)

    def to_pem(self) -> bytes:
        return self._private.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )

    def sign(self, message: bytes) -> bytes:
        return self._private.sign(message)


def sign_release(release: Release, key: PublisherKey) -> SignedRelease:
    predicate = encode(_Predicate(release.name, release.version, release.declaration, release.source))
    payload = statement(f"{release.name}@{release.version}", release.tree, RELEASE_TYPE, predicate)
    return SignedRelease(Envelope(PAYLOAD_TYPE, payload, (Signature(key.sign(signed_bytes(payload))),)), key.public_key)


def verify_release(signed: SignedRelease) -> tuple[Release, str]:
    """What was signed, and the id of the key that signed it. Whether that key may publish is for the caller to say."""
    envelope, key = signed.envelope, _public_key(signed.public_key)
    if len(envelope.signatures) != 1:
        raise VerificationFailed(f"The release has {len(envelope.signatures)} signatures, not exactly one.")
    try:
        key.verify(envelope.signatures[0].sig, signed_bytes(envelope.payload, envelope.payload_type))
    except InvalidSignature:
        raise VerificationFailed("The publisher's signature does not match the release.") from None
    found = read_statement(envelope.payload_type, envelope.payload, RELEASE_TYPE, "The release")
    claim = decode(bytes(found.predicate), _Predicate, "The release", VerificationFailed)
    if found.subject[0].name != f"{claim.name}@{claim.version}":
        raise VerificationFailed("The release names one skill or version in its subject and another in its predicate.")
    return Release(claim.name, claim.version, found.digest, claim.declaration, claim.source), sha256(_spki(key))


def _public_key(der: bytes) -> Ed25519PublicKey:
    try:
        key = serialization.load_der_public_key(der)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise VerificationFailed("The release does not carry an Ed25519 public key.")
    return key


def _spki(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
