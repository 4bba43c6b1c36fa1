"""`skillbound --help` against an interpreter that does nothing."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .measuring import Bench, Figure, alternate, milliseconds


def measure(bench: Bench) -> Iterator[Figure]:
    commands = [Path(sys.executable).with_name("skillbound"), "--help"], [sys.executable, "-c", "pass"]
    runs = (partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True) for command in commands)
    ours, bare = map(statistics.median, alternate(bench.size(21, 2), *(partial(milliseconds, run) for run in runs)))
    yield Figure("--help beyond python -c pass", ours - bare, f"{ours:.0f} against {bare:.0f} ms", " ms", at_most=150)
