"""Who changed what, written in the transaction that changes it."""

import time

from sqlalchemy import Connection, insert

from .tables import audit


def record(
    connection: Connection, actor: str, action: str, subject: str, *, namespace: str | None = None, detail: str = ""
) -> None:
    row = {"actor": actor, "action": action, "subject": subject, "namespace": namespace, "detail": detail}
    connection.execute(insert(audit), {"at": time.time(), **row})
