"""The run's own certificate authority. Its key is never written down, and only the sandbox trusts it."""

import secrets
import ssl
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ..kernel import memory_file
from .addresses import literal

_PEM = serialization.Encoding.PEM
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


class Authority:
    def __init__(self) -> None:
        self._key, self._leaf_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        self._name = _name(f"Skillbound run {secrets.token_hex(8)}")
        certificate = (
            self._draft(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_SIGNS_CERTIFICATES, critical=True)
        )
        self.certificate = certificate.sign(self._key, hashes.SHA256()).public_bytes(_PEM)
        self.context_for = lru_cache(maxsize=256)(self.new_context)

    def new_context(self, names: Sequence[str]) -> ssl.SSLContext:
        """A server's context, with a certificate for these host names and addresses."""
        others = [x509.IPAddress(address) if (address := literal(name)) else x509.DNSName(name) for name in names]
        certificate = (
            self._draft(_name("Skillbound gate"), self._leaf_key)
            .add_extension(x509.SubjectAlternativeName(others), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        key = self._leaf_key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        with open(memory_file(), "wb", buffering=0) as file:  # ssl loads keys only from a path
            file.write(key + certificate.public_bytes(_PEM))
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context

    def _draft(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now, public = datetime.now(UTC), key.public_key()
        return x509.CertificateBuilder(
            self._name, subject, public, x509.random_serial_number(), now - timedelta(hours=1), now + timedelta(days=90)
        ).add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
