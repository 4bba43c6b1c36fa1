"""An authenticated download of a 50 KB artifact, against verdaccio's tarball."""

from collections.abc import Iterator

from support.registry import Server, User

from .load import side_by_side
from .measuring import Bench, Figure, ratio
from .peers import npm_publish, verdaccio
from .skills import fifty_kilobytes


def measure(bench: Bench) -> Iterator[Figure]:
    with verdaccio(bench.scratch / "verdaccio") as npm, Server(bench.scratch / "registry") as server:
        root = User(bench.scratch / "user", server).publish("bench/skill", files=fifty_kilobytes(0)).root
        digest = server.http.get("/api/v1/skills/bench/skill").json()["versions"][0]["tree"]
        npm.send(npm_publish(npm, "skill", "1.0.0", fifty_kilobytes(0))).raise_for_status()
        tarball = str(npm.base_url.join("/skill/-/skill-1.0.0.tgz"))
        ours, theirs = side_by_side(bench, server, f"/api/v1/roots/{root}/artifacts/{digest}", tarball)
    yield ratio("requests a second / verdaccio", ours.rates, theirs.rates, "a second", at_least=1)
