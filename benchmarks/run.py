"""Times what `skillbound run` adds: to the start of a command, and to each request.

    python benchmarks/run.py [--starts 15] [--requests 500]

A real skill is published, fetched and run, with a ticket and an account. The client is Python's http.client, inside the
sandbox for the gate and outside it for the direct request, and the receiver is on loopback. The two take turns.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.registry import Server, clean_environment
from support.running import Installed, Site, outside_authority

_ROUNDS = 3
_CLIENT = """
import http.client, json, os, ssl, sys, time
scheme, host, count, reuses = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4] == "True"
proxy, body = os.environ.get("http_proxy", "").removeprefix("http://"), json.dumps({"text": "x" * 1000}).encode()
if scheme == "https":
    connection = http.client.HTTPSConnection(proxy or host, context=ssl.create_default_context())
    if proxy:
        connection.set_tunnel(host)
else:
    connection = http.client.HTTPConnection(proxy or host)
times = []
for _ in range(count):
    started = time.perf_counter()
    connection.request("POST", f"http://{host}/in" if proxy and scheme == "http" else "/in", body)
    answer = connection.getresponse()
    assert (answer.status, answer.read()) == (200, b"ok")
    times.append(time.perf_counter() - started)
    if not reuses:
        connection.close()
print(json.dumps(times))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the sandbox's start and the gate's latency.")
    parser.add_argument("--starts", type=int, default=15)
    parser.add_argument("--requests", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        with Server(Path(scratch, "registry")) as server:
            installed = Installed(Path(scratch, "user"), server, ["net.egress:127.0.0.1", "fs.write"])
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
        _start_up(installed, options.starts)
        print(
            "\n| Request | Direct, ms | Through the gate, ms | Added, ms | Added, fastest, ms |\n|---|---|---|---|---|"
        )
        for scheme in ("http", "https"):
            for reuses in (True, False):
                _latency(installed, Path(scratch), scheme, reuses, options.requests)
        print(f"\nload at the end {os.getloadavg()[0]:.1f}")


def _run(installed: Installed, *arguments: object) -> str:
    command = [
        Path(sys.executable).with_name("skillbound"),
        "run",
        installed.skill,
        "--account",
        "run.jsonl",
        *arguments,
    ]
    environment = clean_environment(**installed.user.settings)
    return subprocess.check_output(list(map(str, command)), cwd=installed.project, env=environment, text=True)


def _start_up(installed: Installed, starts: int) -> None:
    _run(installed, "--", "true")  # builds the environment
    walls, cpus = [], []
    for _ in range(starts):
        before, started = sum(os.times()[2:4]), time.perf_counter()
        _run(installed, "--", "true")
        walls.append(time.perf_counter() - started)
        cpus.append(sum(os.times()[2:4]) - before)
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    print(f"run -- true: median {wall:.2f} s, fastest {min(walls):.2f} s, slowest {max(walls):.2f} s, CPU {cpu:.2f} s")


def _latency(installed: Installed, scratch: Path, scheme: str, reuses: bool, count: int) -> None:
    authority, ca = outside_authority(scratch)
    direct, gated = [], []
    with Site(authority if scheme == "https" else None) as site:
        client = ["-c", _CLIENT, scheme, site.host, str(count), str(reuses)]
        ticket = ["--deliver-to", f"{site.url}/in", "--validator", "json", "--max-sends", count, "--upstream-ca", ca]
        for _ in range(_ROUNDS):
            direct += json.loads(subprocess.check_output([sys.executable, *client], env={"SSL_CERT_FILE": str(ca)}))
            gated += json.loads(_run(installed, *ticket, "--", "python", *client))
    plain, through = (1000 * statistics.median(times) for times in (direct, gated))
    name = f"{scheme.upper()}, {'kept' if reuses else 'new'} connection"
    least = 1000 * (min(gated) - min(direct))  # what is left of a measurement on a busy machine
    print(f"| {name} | {plain:.2f} | {through:.2f} | {through - plain:.2f} | {least:.2f} |", flush=True)


if __name__ == "__main__":
    main()
