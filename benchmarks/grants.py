"""Prepare plus commit against a warm closure decision, over HTTP to a real embedded registry.

python benchmarks/grants.py [ROUNDS]

A closure of N nodes is a skill and its helpers, of ten nodes each. Requests are interleaved, so that other load on
the machine weighs on every figure alike.
"""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

SKILLBOUND, SIZES = [sys.executable, "-m", "skillbound"], (10, 100, 1000)
EFFECT = {"op": "payment", "recipient": "vendor-a", "purpose": "billing", "amount": "420.50"}
CEILING = [{"op": "payment", "recipient": "vendor-a", "purpose": "billing", "max_amount": 500}]


def write_skill(folder: Path, name: str, needs: list[str]) -> Path:
    """The skill, its instructions, its declaration with a contract, six references, and a service of its own."""
    (folder := folder / name).mkdir()
    (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Pays.\n---\n\nPay.\n")
    for number in range(6):
        (folder / f"notes{number}.md").write_text("Notes.\n")
    skills = "".join(f'skills."bench/{other}" = "^1"\n' for other in needs)
    (folder / "skillbound.toml").write_text(
        f'name = "bench/{name}"\nversion = "1.0.0"\ncapabilities = ["net.egress"]\n[dependencies]\n{skills}'
        f'services.{name} = {{ url = "https://{name}.example/" }}\n'
        f'[[effects]]\nop = "payment"\nmax_amount = {1000 + len(name)}\n'
    )
    return folder


class Client:
    def __init__(self, url: str, token: str) -> None:
        self._http, self._headers = (
            http.client.HTTPConnection(urlsplit(url).netloc),
            {"Authorization": f"Bearer {token}"},
        )

    def call(self, method: str, path: str, body: object = None) -> tuple[float, dict]:
        """Parsing the answer is not timed, since a large decision would flatter the ratio."""
        data, started = body and json.dumps(body).encode(), time.perf_counter()
        self._http.request(method, f"/api/v1{path}", data, self._headers)
        answer = (response := self._http.getresponse()).read()
        took = time.perf_counter() - started
        if response.status == 202:
            return self.call(method, path, body)
        assert response.status < 300, answer
        return took * 1000, json.loads(answer)

    def operate(self, grant: str, **seen: str) -> float:
        preparing, prepared = self.call("POST", f"/grants/{grant}/operations", {"effect": EFFECT, **seen})
        committing, ruling = self.call(
            "POST", f"/operations/{prepared['reservation']}/commit", {"effect": EFFECT, **seen}
        )
        assert ruling["decision"] == "ALLOW_COMMIT", ruling
        return preparing + committing


def measure(client: Client, rounds: int) -> None:
    times, issued = defaultdict(list), {}
    for size in SIZES:
        new = {"skill": f"bench/top{size}", "ceiling": CEILING}
        following = client.call("POST", "/grants", new)[1]
        root = following["terms"]["root"]
        issued[size] = (
            following["grant"],
            client.call("POST", "/grants", new | {"root": root, "locked": True})[1]["grant"],
            root,
        )
    for _ in range(rounds + 20):
        for size, (following, locked, root) in issued.items():
            times[size, "decision"].append(client.call("GET", f"/skills/bench/top{size}/closure")[0])
            times[size, "following"].append(client.operate(following))
            times[size, "locked"].append(client.operate(locked, installed=root))
    print("| Nodes | Warm decision | Prepare + commit | Ratio | For a lock | Ratio |\n|---|---|---|---|---|---|")
    for size in SIZES:
        warm, *others = (median(times[size, kind][20:]) for kind in ("decision", "following", "locked"))
        print(f"| {size:,} | {warm:.2f} ms |", *(f"{took:.2f} ms | {took / warm:.1f}× |" for took in others))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, helpers = Path(scratch), [f"helper{number}" for number in range(max(SIZES) // 10 - 1)]
        paths = [write_skill(folder, name, []) for name in helpers]
        paths += [write_skill(folder, f"top{size}", helpers[: size // 10 - 1]) for size in SIZES]
        command = [*SKILLBOUND, "serve", "--data", str(folder / "data"), "--port", "0", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = json.loads("".join(iter(lambda: server.stdout.readline() or "}\n", "}\n")) + "}")["url"]
                token = (folder / "data" / "admin-token").read_text().strip()
                login = {"SKILLBOUND_REGISTRY": url, "SKILLBOUND_TOKEN": token, "SKILLBOUND_HOME": str(folder / "home")}
                subprocess.run(
                    [*SKILLBOUND, "publish", *paths], env=os.environ | login, check=True, stdout=subprocess.DEVNULL
                )
                measure(Client(url, token), int(sys.argv[1]) if sys.argv[1:] else 200)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
