"""A ground for refusal."""

from sqlalchemy import Connection

from ..core.dossier import Dossier
from ..core.facts import Refusal


def refusals(connection: Connection, dossier: Dossier) -> list[Refusal]:
    return []
