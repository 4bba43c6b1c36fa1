"""The whole `skillbound fetch` process for ten skills, against `apm install` of them from the same registry.

APM takes only HTTPS, so both go through one TLS relay. Each round has an empty project and no download cache.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from unittest.mock import patch

from support.peers import Peer
from support.registry import Server, User

from .measuring import Bench, Figure, alternate, children_cpu, ratio
from .peers import installed
from .skills import publish_ten
from .tls import tls_relay


def measure(bench: Bench) -> Iterator[Figure]:
    installed("apm/bin/apm")
    scratch, numbers = bench.scratch, count()
    server = Server(scratch / "registry")
    with tls_relay(server, scratch) as (url, authority), ExitStack() as stack:
        server.settings["PUBLIC_URL"] = url
        stack.enter_context(server)
        top = publish_ten(User(scratch / "author", server))
        trust = {"REQUESTS_CA_BUNDLE": authority, "APM_REGISTRY_TOKEN_SKILLBOUND": server.token}
        configured = Peer("apm", scratch / "apm", **trust)
        configured("experimental", "enable", "registries")
        configured("config", "set", "registry.skillbound.url", f"{url}/apm")
        configured("config", "set", "registry.skillbound.default", "true")

        def ours() -> tuple[float, float]:
            user = User(scratch / f"round{next(numbers)}", server, REGISTRY=url)
            with patch.dict(os.environ, SSL_CERT_FILE=str(authority)):
                taken = _timed(lambda: user("fetch", top, "--into", "skills", fresh=True))
            assert len(list(user.project.glob("skills/*/SKILL.md"))) == 10
            return taken

        def theirs() -> tuple[float, float]:
            shutil.copytree(configured.home, (folder := scratch / f"round{next(numbers)}") / "home")
            apm = Peer("apm", folder, **trust)
            taken = _timed(lambda: apm("install", f"{top}#^1.0.0", "--target", "claude"))
            assert len(list(apm.project.glob(".claude/skills/*/SKILL.md"))) == 10
            return taken

        mine, other = (list(zip(*side, strict=True)) for side in alternate(bench.size(7, 1), ours, theirs))
    yield ratio("time / apm install", mine[0], other[0], "s", at_most=1)
    yield ratio("the client's CPU / apm install", mine[1], other[1], "s")


def _timed(work: Callable[[], object]) -> tuple[float, float]:
    started, cpu = time.perf_counter(), children_cpu()
    work()
    return time.perf_counter() - started, children_cpu() - cpu
