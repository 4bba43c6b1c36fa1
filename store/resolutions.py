"""The cache of answers to queries. An answer is outdated in the very transaction that changes what it rests on."""

import time
from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from ..core.codec import encode, tagged_hash
from ..core.names import namespace_of
from ..core.protocol import Query
from . import properties
from .database import upsert
from .tables import resolution_inputs, resolutions

_COLLECTED_WITHIN = 60.0
"""Seconds for which those who waited for an answer can collect it, however short upstream's TTL is."""


class Answer(Struct, frozen=True):
    status: int
    body: bytes
    decision: int | None
    from_upstream: bool
    job: int
    awaited: bool = False
    """A caller was told to come back for it and has not yet."""
    fresh: bool = True
    decided_at: float = 0

    def holds(self, upstream_ttl: float) -> bool:
        """Whether anybody may be given this answer. An indeterminate one is never reused."""
        in_time = not self.from_upstream or time.time() - self.decided_at < upstream_ttl
        return self.fresh and self.status != 503 and in_time

    def answers(self, job: int | None) -> bool:
        """Whether this is what a caller waited for: by the job's number, or else as the first to come back."""
        wanted = self.awaited if job is None else self.job >= job
        return self.fresh and wanted and time.time() - self.decided_at < _COLLECTED_WITHIN


_FIND = select(*(resolutions.c[field] for field in Answer.__struct_fields__)).where(
    resolutions.c.key == bindparam("wanted")
)


def key_of(query: Query) -> str:
    return tagged_hash("query", query)


def find(connection: Connection, key: str) -> Answer | None:
    row = connection.execute(_FIND, {"wanted": key}).first()
    return Answer(*row) if row else None


def put(connection: Connection, query: Query, answer: Answer, inputs: Collection[str]) -> None:
    key = key_of(query)
    values = {field: getattr(answer, field) for field in Answer.__struct_fields__} | {"decided_at": time.time()}
    skill = {"skill": query.skill, "namespace": namespace_of(query.skill)}
    upsert(connection, resolutions, key=key, query=encode(query), **skill, **values)
    connection.execute(delete(resolution_inputs).where(resolution_inputs.c.key == key))
    connection.execute(insert(resolution_inputs), [{"key": key, "skill": name} for name in {query.skill, *inputs}])


def collected(connection: Connection, key: str) -> None:
    connection.execute(update(resolutions).where(resolutions.c.key == key).values(awaited=False))


def outdate(connection: Connection, skill: str) -> None:
    readers = select(resolution_inputs.c.key).where(resolution_inputs.c.skill == skill)
    connection.execute(
        update(resolutions).where(resolutions.c.key.in_(readers), resolutions.c.fresh).values(fresh=False)
    )


def epoch(connection: Connection) -> int:
    """Advances with every change that can affect any decision at all."""
    return int(properties.get(connection, "epoch") or 0)


def outdate_all(connection: Connection) -> None:
    properties.put(connection, "epoch", b"%d" % (epoch(connection) + 1))
    connection.execute(update(resolutions).where(resolutions.c.fresh).values(fresh=False))
