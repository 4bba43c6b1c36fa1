"""Callers of the API, made through the API."""

import httpx

from support.registry import unique


class Caller(httpx.Client):
    def __init__(self, server, token, name=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=f"{server.url}/api/v1", headers=headers, trust_env=False, verify=False, timeout=60)
        self.server, self.token, self.name = server, token, name

    def ok(self, method, path, **body):
        response = self.request(method, path, json=body or None)
        assert response.is_success, response.text
        return response.json()

    def mint(self, **wanted):
        """A caller with a new token. Its `info` describes that token."""
        issued = self.ok("POST", "/tokens", label="test", **wanted)
        caller = Caller(self.server, issued["token"], issued["info"]["user"])
        caller.info = issued["info"]
        return caller

    def person(self, scope="admin", roles=None, **rights):
        """A new user, as a caller. `roles` is by namespace."""
        name = self.ok("POST", "/users", name=unique("person"), **rights)["name"]
        for namespace, role in (roles or {}).items():
            self.ok("PUT", f"/namespaces/{namespace}/members/{name}", role=role)
        return self.mint(user=name, scope=scope)

    def namespace(self, private=False):
        return self.ok("POST", "/namespaces", name=unique("space"), private=private)["name"]

    def is_accepted(self):
        return self.get("/whoami").status_code == 200


def admin_of(server):
    return Caller(server, server.token, "admin")
