"""OSV records."""

import json

CRITICAL = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"


def record(identifier, member, *events, versions=(), day=1, vector=None, **fields):
    """An event is written like `fixed 1.2`."""
    kind, _, name = member.partition(":")
    ranges = [{"type": "ECOSYSTEM", "events": [dict([event.split()]) for event in events]}] if events else []
    package = {"ecosystem": {"pypi": "PyPI"}.get(kind, kind), "name": name}
    return {
        "id": identifier,
        "modified": f"2026-01-{day:02}T10:00:00.123456789Z",
        "summary": "It mishandles input",
        "severity": [{"type": "CVSS_V3", "score": vector}] if vector else None,
        "affected": [{"package": package, "ranges": ranges, "versions": list(versions)}],
        **fields,
    }


def load(server, *records):
    files = [{"name": f"{each['id']}.json", "text": json.dumps(each)} for each in records]
    return server.http.post("/api/v1/advisories", json={"records": files}).raise_for_status().json()
