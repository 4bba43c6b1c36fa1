"""Who may do what."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from .errors import Forbidden

Role = Literal["reader", "publisher", "owner"]
ROLES: tuple[Role, ...] = ("reader", "publisher", "owner")
Scope = Literal["read", "publish", "admin"]
SCOPES: tuple[Scope, ...] = ("read", "publish", "admin")
"""A token's scope includes those before it, and can only narrow what its user may do."""

_SCOPE_FOR: dict[Role, Scope] = {"reader": "read", "publisher": "publish", "owner": "admin"}


class Namespace(Struct, frozen=True):
    name: str
    private: bool = False


class Actor(Struct, frozen=True):
    """A user, as limited by the credential that they came with."""

    name: str
    admin: bool = False
    creates_namespaces: bool = False
    roles: Mapping[str, Role] = {}
    scope: Scope = "read"
    only_namespace: str | None = None

    @property
    def is_admin(self) -> bool:
        return self.admin and self.scope == "admin" and self.only_namespace is None

    @property
    def may_publish_somewhere(self) -> bool:
        entitled = self.admin or self.creates_namespaces or any(role != "reader" for role in self.roles.values())
        return entitled and self.scope != "read"

    def has_role(self, namespace: str, role: Role) -> bool:
        held = "owner" if self.admin else self.roles.get(namespace)
        return held is not None and ROLES.index(held) >= ROLES.index(role) and self._token_allows(namespace, role)

    def can_read(self, namespace: Namespace) -> bool:
        return not namespace.private or self.has_role(namespace.name, "reader")

    def check_publish(self, name: str, existing: Namespace | None) -> None:
        """A namespace that is someone else's and one that the actor may not create get the same answer."""
        creates = existing is None and self.creates_namespaces and self._token_allows(name, "publisher")
        if not (creates or self.has_role(name, "publisher")):
            raise Forbidden(f'This token of {self.name} may not publish in the namespace "{name}"; ask its owner.')

    def _token_allows(self, namespace: str, role: Role) -> bool:
        return self.only_namespace in (None, namespace) and SCOPES.index(self.scope) >= SCOPES.index(_SCOPE_FOR[role])


ANONYMOUS = Actor("anonymous")
