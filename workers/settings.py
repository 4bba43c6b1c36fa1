"""The server's settings. They come from environment variables and are checked at start."""

import math
import platform
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from ..core.errors import BadInput
from ..core.limits import Limits
from ..core.target import Target


class Settings(Struct, frozen=True):
    data: Path
    limits: Limits
    target: Target
    """For requests that name none."""
    public_read: bool
    pypi_index: str | None
    npm_registry: str | None
    upstream_ttl: float
    job_lease: float
    keys: Path
    """The folder of the attestation keys, which only workers open."""
    public_url: str | None
    """Where users reach the registry, for links that leave it."""
    variables: "Variables"
    """For features that read and check settings of their own when they start."""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Settings":
        variables = Variables(environment)
        own = Target.of_machine(platform.system(), platform.machine(), f"3.{sys.version_info.minor}")
        return cls(
            data=(data := Path(variables.text("DATA") or "skillbound-data").absolute()),
            keys=Path(variables.text("KEYS") or data / "keys").absolute(),
            public_url=(variables.url("PUBLIC_URL") or "").rstrip("/") or None,
            variables=variables,
            limits=Limits.from_environment(environment),
            target=Target(variables.text("PLATFORM") or own.platform, variables.text("PYTHON") or own.python),
            public_read=variables.flag("PUBLIC_READ"),
            pypi_index=variables.url("PYPI_INDEX"),
            npm_registry=variables.url("NPM_REGISTRY"),
            upstream_ttl=variables.number("UPSTREAM_TTL", 300),
            job_lease=variables.number("JOB_LEASE", 30, least=1),
        )

    @property
    def database_url(self) -> str:
        return f"sqlite:///{self.data / 'registry.db'}"


class Variables:
    """Reads `SKILLBOUND_NAME`. An empty value counts as unset."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    def text(self, name: str) -> str | None:
        return self._environment.get(f"SKILLBOUND_{name}", "").strip() or None

    def flag(self, name: str) -> bool:
        value = (self.text(name) or "false").lower()
        if value not in ("true", "false", "1", "0", "yes", "no", "on", "off"):
            raise BadInput(f'SKILLBOUND_{name} must be true or false, not "{value}".')
        return value in ("true", "1", "yes", "on")

    def number(self, name: str, default: float, least: float = 0) -> float:
        try:
            value = float(self.text(name) or default)
        except ValueError:
            value = math.nan
        if not least <= value < math.inf:
            raise BadInput(f'SKILLBOUND_{name} must be a number, at least {least:g}, not "{self.text(name)}".')
        return value

    def url(self, name: str) -> str | None:
        if (value := self.text(name)) and not value.startswith(("http://", "https://")):
            raise BadInput(f"SKILLBOUND_{name} must begin with http:// or https://.")
        return value
