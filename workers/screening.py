"""The grounds for refusal other than the rule. They apply to pinned roots as they do to new ones."""

from sqlalchemy import Connection

from ..core.dossier import Dossier
from ..core.facts import Refusal


def refusals(connection: Connection, dossier: Dossier) -> list[Refusal]:
    return list(dossier.refusals)
