"""One release that breaks 100 and 1,000 dependents, until every one of them is decided again in the background."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from sqlalchemy import text

from support.registry import Server, User, eventually

from .measuring import Bench, Figure, cpu_seconds, ratio
from .skills import depending_on

_RUNS_SHELL = {"run.py": 'import subprocess\n\nsubprocess.run(["sh"])\n'}
_SPAN = text("SELECT MAX(at) - (SELECT MAX(at) FROM audit WHERE action = 'publish') FROM standing_changes")
_REJECTED = text("SELECT COUNT(*) FROM watches WHERE standing = 'rejected'")


def measure(bench: Bench) -> Iterator[Figure]:
    few, many = bench.size((100, 1000), (2, 20))
    sizes = few, many, few  # the small one runs on both sides of the large, in case the machine's speed drifts
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(bench.scratch / str(number))) for number in range(len(sizes))]
        owners = list(map(_with_dependents, servers, sizes))
        before, large, after = map(_break, owners, sizes)
    for what, one, first, last in zip(("time", "CPU"), large, before, after, strict=True):
        unit = f"s (the mean of {first:.2f} and {last:.2f})"
        yield ratio(f"{what}, ten times the dependents", [one], [(first + last) / 2], unit, at_most=11)


def _with_dependents(server: Server, dependents: int) -> User:
    user, toml = User(server.log.parent, server), depending_on(["bench/lib"])
    user.publish("bench/lib")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: user.publish(f"bench/top{number}", toml=toml), range(dependents)))
    return user


def _break(user: User, dependents: int) -> tuple[float, float]:
    """Seconds by the registry's own records, and its CPU seconds."""
    pid = user.server.process.pid
    with closing(user.server.storage().database) as database, database.read() as connection:

        def all_rejected() -> bool:
            time.sleep(0.1)
            return connection.scalar(_REJECTED) == dependents

        user.publish("bench/lib", "1.1.0", '[grants]\nself = ["shell.exec"]', _RUNS_SHELL)
        before = cpu_seconds(pid)
        eventually(all_rejected, "the rechecks", 900)
        return connection.scalar(_SPAN), cpu_seconds(pid) - before
