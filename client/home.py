"""What the client keeps for its user: logins, the publisher's key, and each registry's pinned trust root."""

import os
from pathlib import Path

from msgspec import Struct

from ..attest.release import PublisherKey
from ..attest.trust import Trust
from ..core.codec import pretty, sha256
from .disk import read_versioned, write_atomically


class Logins(Struct, frozen=True):
    registry: str = ""
    """The last one logged in to."""
    tokens: dict[str, str] = {}
    format: int = 1


class Home:
    def __init__(self, folder: Path | None = None) -> None:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.folder = folder or Path(os.environ.get("SKILLBOUND_HOME") or config / "skillbound").expanduser()
        self.key_file = self.folder / "publisher-key.pem"

    def logins(self) -> Logins:
        return read_versioned(self.folder / "logins.json", Logins) or Logins()

    def log_in(self, registry: str, token: str | None) -> None:
        tokens = self.logins().tokens | ({registry: token} if token else {})
        write_atomically(self.folder / "logins.json", pretty(Logins(registry, tokens)), private=True)

    def key(self) -> PublisherKey:
        """Creates the key on first use."""
        if not self.key_file.exists():
            write_atomically(self.key_file, PublisherKey.generate().to_pem(), private=True, replace=False)
        return PublisherKey.from_pem(self.key_file.read_bytes())

    def pinned(self, registry: str) -> Trust | None:
        return read_versioned(self._pin_file(registry), Trust)

    def pin(self, registry: str, trust: Trust) -> None:
        write_atomically(self._pin_file(registry), pretty(trust), private=True)

    def _pin_file(self, registry: str) -> Path:
        return self.folder / "trust" / f"{sha256(registry.encode())[7:39]}.json"
