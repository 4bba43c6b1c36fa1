"""The grounds for refusal other than the rule. They apply to pinned roots as they do to new ones.

Whatever changes the answer of one of them calls `resolutions.outdate_all` in the same transaction.
"""

from sqlalchemy import Connection

from ..core.dossier import Dossier
from ..core.facts import Refusal
from . import policy_screen, revocation_screen, threat_screen


def refusals(connection: Connection, dossier: Dossier) -> list[Refusal]:
    screens = (revocation_screen, threat_screen, policy_screen)
    return [*dossier.refusals, *(refusal for screen in screens for refusal in screen.refusals(connection, dossier))]
