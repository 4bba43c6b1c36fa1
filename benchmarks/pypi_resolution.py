"""Times one PyPI closure against the configured index: first with nothing on the shelf, then seen before.

Usage: python benchmarks/pypi_resolution.py REQUIREMENT MODULE
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from skillbound.core.declaration import PypiDependency
from skillbound.core.facts import Import
from skillbound.core.target import Target
from skillbound.resolve.demand import Demand
from skillbound.resolve.pypi.resolver import resolve_pypi

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.shelf import open_upstream

COLD_RUNS, WARM_RUNS = 3, 5


def main(requirement: str, module: str) -> None:
    demand = Demand("skill:bench/demo@1.0.0", (PypiDependency(requirement),), (), (Import("pypi", module, "a.py", 1),))
    cold: list[float] = []
    warm: list[float] = []
    for _ in range(COLD_RUNS):
        with tempfile.TemporaryDirectory() as folder, open_upstream(Path(folder), pypi_index=None) as upstream:
            for times in (cold, *[warm] * WARM_RUNS):
                start = time.perf_counter()
                packages = resolve_pypi([demand], {}, Target("linux-x86_64", "3.11"), upstream, lambda _: None)
                times.append(time.perf_counter() - start)
    first, again = statistics.median(cold), statistics.median(warm)
    print(
        f"{requirement}: {len(packages.members)} wheels, cold {first:.2f} s, warm {again:.3f} s, 1/{first / again:.0f}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
