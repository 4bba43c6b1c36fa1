"""Times how long one release takes to break all its dependents in the background, and what people feel meanwhile.

    python benchmarks/rechecks.py [DEPENDENTS...]

Each size gets a registry of its own on loopback. No package index is asked.
"""

import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.registry import Server, User, eventually
from support.traffic import ask, sql

RUNS_SHELL = {"run.py": 'import subprocess\n\nsubprocess.run(["sh"])\n'}
DEPENDS = '[dependencies.skills]\n"bench/lib" = "^1"'
SPAN = "SELECT MAX(at) - (SELECT MAX(at) FROM audit WHERE action = 'publish') FROM standing_changes"


def timed(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cpu_seconds(pid: int) -> float:
    """Of a process and those below it, on Linux. It varies less than the clock on a machine that does other work."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(cpu_seconds(int(child)) for child in children)


def measure(dependents: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch, "registry")) as server:
        user = User(Path(scratch, "user"), server)
        user.publish("bench/lib")
        user.publish("bench/bystander")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: user.publish(f"bench/top{number}", toml=DEPENDS), range(dependents)))
        [(early,)] = sql(server, "SELECT COUNT(*) FROM jobs WHERE kind = 'recheck'")
        ranges, waits = (f"<{number}" for number in range(2, 10**6)), []

        def uncached_fetch() -> float:
            return timed(lambda: ask(server, "bench/bystander", range=next(ranges)))

        def all_rejected() -> bool:
            waits.append(uncached_fetch())
            time.sleep(0.5)
            return sql(server, "SELECT COUNT(*) FROM watches WHERE standing = 'rejected'") == [(dependents,)]

        idle = statistics.median(uncached_fetch() for _ in range(9))
        user.publish("bench/lib", "1.1.0", '[grants]\nself = ["shell.exec"]', RUNS_SHELL)
        cpu = -cpu_seconds(server.process.pid)
        eventually(all_rejected, "the rechecks", 3600)
        cpu += cpu_seconds(server.process.pid)
        [(seconds,)] = sql(server, SPAN)
        trial = timed(lambda: server.http.post("/api/v1/policy/trials", json={"text": 'deny = ["shell.exec"]'}))
    print(
        f"{dependents:6} dependents: all rejected in {seconds:.1f} s ({cpu:.1f} s of CPU); "
        f"{early} rechecks while publishing them; "
        f"an uncached fetch takes {statistics.median(waits) * 1000:.0f} ms meanwhile and {idle * 1000:.0f} ms idle; "
        f"policy try takes {trial:.2f} s"
    )
    return seconds, cpu


if __name__ == "__main__":
    found = [measure(size) for size in list(map(int, sys.argv[1:])) or (100, 1000)]
    clock, cpu = (last / first for first, last in zip(found[0], found[-1], strict=True))
    print(f"the last took {clock:.1f} times as long as the first, and {cpu:.1f} times the CPU")
