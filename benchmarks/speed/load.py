"""Bounded load from `wrk`, on a registry and on verdaccio by turns."""

import re
import shutil
import subprocess
from functools import partial
from typing import NamedTuple

from support.registry import Server

from .measuring import Bench, NotMeasured, alternate

_MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}


class Load(NamedTuple):
    rates: tuple[float, ...]
    p99s: tuple[float, ...]


def side_by_side(bench: Bench, server: Server, path: str, their_url: str) -> list[Load]:
    if not shutil.which("wrk"):
        raise NotMeasured("wrk is not installed")
    ours = partial(_wrk, bench.size(2, 1), server.url + path, "--header", f"Authorization: Bearer {server.token}")
    # Node's compiler takes some seconds to bring verdaccio up to speed.
    sides = alternate(bench.size(5, 1), ours, partial(_wrk, bench.size(2, 1), their_url), warm_up=bench.size(3, 0))
    return [Load(*zip(*samples, strict=True)) for samples in sides]


def _wrk(seconds: int, url: str, *options: str) -> tuple[float, float]:
    command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "--latency", "--header", "User-Agent: wrk", *options, url]
    report = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"Not every request succeeded:\n{report}")
    p99, unit = re.findall(r"^ +99% +([\d.]+)(us|ms|s)", report, re.MULTILINE)[0]
    return float(re.findall(r"Requests/sec: +([\d.]+)", report)[0]), float(p99) * _MILLISECONDS[unit]
