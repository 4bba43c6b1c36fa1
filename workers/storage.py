"""The state that web processes and workers share."""

from functools import lru_cache

from ..core.codec import decode
from ..core.dossier import Dossier
from ..core.errors import BadInput, Indeterminate
from ..store.blobs import Blobs
from ..store.database import Database
from .settings import Settings


class Storage:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        try:
            settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.blobs = Blobs(settings.data / "blobs")
        except OSError as error:
            raise BadInput(f"The data folder {settings.data} cannot be used: {error.strerror}.") from None
        self.database = Database(settings.database_url)
        self.dossier = lru_cache(maxsize=64)(self._dossier)

    def _dossier(self, blob: str) -> Dossier:
        return decode(self.blobs.get(blob), Dossier, "A stored closure", Indeterminate)
