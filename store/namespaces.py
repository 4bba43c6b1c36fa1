"""Namespaces, and who can see into them."""

import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, insert, select, true

from ..core.access import Actor, Namespace, Role
from .database import upsert
from .tables import memberships, namespaces

_FIND = select(namespaces.c.private).where(namespaces.c.name == bindparam("name"))


def find(connection: Connection, name: str) -> Namespace | None:
    private = connection.scalar(_FIND, {"name": name})
    return None if private is None else Namespace(name, private)


def create(connection: Connection, name: str, *, private: bool = False) -> None:
    connection.execute(insert(namespaces), {"name": name, "private": private, "created_at": time.time()})


def set_role(connection: Connection, namespace: str, user: str, role: Role) -> None:
    upsert(connection, memberships, user=user, namespace=namespace, role=role)


def roles_of(connection: Connection, user: str) -> dict[str, Role]:
    held = select(memberships.c.namespace, memberships.c.role).where(memberships.c.user == user)
    return {row.namespace: row.role for row in connection.execute(held)}


def can_read(connection: Connection, actor: Actor, name: str) -> bool:
    """What was rejected before its namespace came to exist belongs to nobody, so only admins see it."""
    if actor.has_role(name, "reader"):
        return True
    namespace = find(connection, name)
    return namespace is not None and actor.can_read(namespace)


def readable(actor: Actor, column: ColumnElement[Any]) -> ColumnElement[bool]:
    """`can_read` as a condition on a column of namespace names."""
    if actor.admin and actor.only_namespace is None:
        return true()
    own = [name for name in (*actor.roles, actor.only_namespace) if name and actor.has_role(name, "reader")]
    return column.in_(select(namespaces.c.name).where(~namespaces.c.private)) | column.in_(own)
