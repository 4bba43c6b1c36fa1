"""The grounds for refusal other than the rule. They apply to pinned roots as they do to new ones.

Whatever changes the answer of one of them calls `resolutions.outdate_all` in the same transaction.
"""

from sqlalchemy import Connection

from ..core.dossier import Dossier
from ..core.facts import Refusal
from . import policy_screen, revocation_screen, threat_screen
from .threat_screen import Screened


def screen(connection: Connection, dossier: Dossier, publisher: str = "") -> Screened:
    threats = threat_screen.screen(connection, dossier, publisher)
    revoked, by_policy = revocation_screen.refusals(connection, dossier), policy_screen.refusals(connection, dossier)
    return Screened([*dossier.refusals, *revoked, *threats.refusals, *by_policy], threats.concerns)


def refusals(connection: Connection, dossier: Dossier) -> list[Refusal]:
    return screen(connection, dossier).refusals
