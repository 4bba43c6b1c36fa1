"""The authority's keys, as securesystemslib signers named by URI. Every key is ECDSA P-256 with SHA-256."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from securesystemslib import exceptions
from securesystemslib.signer import CryptoSigner, Signer, SSlibKey

from ..core.errors import BadInput

FILE_SCHEME = f"{CryptoSigner.SCHEME}:"


class Key:
    def __init__(self, signer: Signer) -> None:
        self._signer = signer
        public = serialization.load_pem_public_key(signer.public_key.keyval["public"].encode())
        if not isinstance(public, ec.EllipticCurvePublicKey) or not isinstance(public.curve, ec.SECP256R1):
            raise ValueError("not a P-256 key")
        self.public = public
        self.spki = public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)

    def sign(self, message: bytes) -> bytes:
        """A DER signature."""
        return bytes.fromhex(self._signer.sign(message).signature)


def load_key(uri: str, spki: bytes, folder: Path) -> Key:
    """The key at `uri`, which must be the private half of `spki`.

    A file's path is taken from `folder`, so that a data folder can be moved or restored elsewhere.
    """
    path = folder / uri.removeprefix(FILE_SCHEME) if uri.startswith(FILE_SCHEME) else None
    try:
        public = SSlibKey.from_crypto(serialization.load_der_public_key(spki))
        if path:
            return Key(CryptoSigner(serialization.load_pem_private_key(path.read_bytes(), None), public))
        return Key(Signer.from_priv_key_uri(uri, public))
    except OSError as error:
        raise BadInput(f"The signing key {path or uri} cannot be read: {error.strerror or error}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm, exceptions.Error):
        raise BadInput(
            f"The signing key {path or uri} cannot be loaded, or is not the one that this registry published."
        ) from None
