"""Users and their credentials. Only a credential's hash is stored."""

import secrets
import time
from typing import Literal

from sqlalchemy import Connection, bindparam, insert, or_, select, update

from ..core.access import Actor, Scope
from ..core.codec import sha256
from .tables import memberships, tokens, users

Kind = Literal["api", "link", "session"]
"""A bearer token, a one-time sign-in link, or a browser's cookie. None is accepted in place of another."""

_LIVE = (
    (tokens.c.digest == bindparam("hashed"))
    & (tokens.c.kind == bindparam("wanted"))
    & tokens.c.revoked_at.is_(None)
    & or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > bindparam("now"))
)
_ACTOR = (
    select(users, tokens.c.scope, tokens.c.namespace.label("only"), memberships.c.namespace, memberships.c.role)
    .select_from(tokens.join(users).outerjoin(memberships))
    .where(_LIVE)
)


def has_users(connection: Connection) -> bool:
    return connection.scalar(select(users.c.name).limit(1)) is not None


def add_user(connection: Connection, name: str, *, admin: bool = False, creates_namespaces: bool = False) -> None:
    row = {"name": name, "admin": admin, "creates_namespaces": creates_namespaces, "created_at": time.time()}
    connection.execute(insert(users), row)


def issue(
    connection: Connection,
    user: str,
    *,
    kind: Kind = "api",
    scope: Scope = "read",
    namespace: str | None = None,
    label: str = "",
    lifetime: float | None = None,
) -> str:
    """Returns the secret, which cannot be had again. It has 256 random bits, so a fast hash is enough."""
    secret, now = f"sbd_{secrets.token_hex(32)}", time.time()
    row = {"digest": _hashed(secret), "kind": kind, "user": user, "label": label, "scope": scope}
    expires_at = None if lifetime is None else now + lifetime
    connection.execute(insert(tokens), {**row, "namespace": namespace, "created_at": now, "expires_at": expires_at})
    return secret


def actor_for(connection: Connection, secret: str, kind: Kind) -> Actor | None:
    rows = connection.execute(_ACTOR, _live(secret, kind)).all()
    if not rows:
        return None
    user, roles = rows[0], {row.namespace: row.role for row in rows if row.role}
    return Actor(user.name, user.admin, user.creates_namespaces, roles, user.scope, user.only)


def spend(connection: Connection, secret: str, kind: Kind) -> Actor | None:
    """Ends a credential, and says whose it was if it was still live."""
    actor = actor_for(connection, secret, kind)
    connection.execute(update(tokens).where(_LIVE).values(revoked_at=time.time()), _live(secret, kind))
    return actor


def _live(secret: str, kind: Kind) -> dict[str, object]:
    return {"hashed": _hashed(secret), "wanted": kind, "now": time.time()}


def _hashed(secret: str) -> str:
    return sha256(secret.encode(errors="replace"))
