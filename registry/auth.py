"""Who is calling the API."""

from flask import request
from sqlalchemy import Connection

from ..core.access import ANONYMOUS, Actor
from ..core.errors import NotFound, Unauthenticated
from ..core.names import namespace_of
from ..store import accounts, namespaces
from .context import registry


def caller(connection: Connection) -> Actor:
    scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("This registry needs a token: run `skillbound login`, or set SKILLBOUND_TOKEN.")
    if not (actor := accounts.actor_for(connection, secret.strip(), "api")):
        raise Unauthenticated("The registry does not accept this token: it is wrong, expired or revoked.")
    return actor


def reader(connection: Connection) -> Actor:
    """The caller, or a stranger where the operator lets strangers read. A bad token is refused all the same."""
    if "Authorization" not in request.headers and registry().settings.public_read:
        return ANONYMOUS
    return caller(connection)


def check_visible(connection: Connection, actor: Actor, skill: str) -> None:
    if not namespaces.can_read(connection, actor, namespace_of(skill)):
        raise no_such_skill(skill)


def no_such_skill(skill: str) -> NotFound:
    """The one answer for a skill that does not exist and for one that the caller may not see."""
    return NotFound(f"{skill} is not published in this registry.")
