"""Takes each skill of a collection through init, publish, fetch and verify, and compares the bytes.

    python benchmarks/collection.py COLLECTION

It starts its own registry on loopback, which asks the configured package indexes for the skills' real packages.
"""

import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.registry import Server, User, tree


def main(collection: Path) -> None:
    seconds: Counter[str] = Counter()
    packages, files = set(), 0
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch, "registry")) as server:
        user = User(Path(scratch, "user"), server, TIMEOUT=1800)
        skills = sorted(found.parent for found in shutil.copytree(collection, Path(scratch, "copy")).glob("*/SKILL.md"))

        def timed(*arguments: object) -> dict:
            started = time.perf_counter()
            document = user(*arguments, "--json", fresh=True).json
            seconds[str(arguments[0])] += time.perf_counter() - started
            return document

        for skill in skills:
            timed("init", skill, "--namespace", "bench")
            fetched = timed("fetch", timed("publish", skill)["skill"], "--into", "skills")
            if tree(user.project / fetched["folder"]) != tree(skill):
                sys.exit(f"{skill.name} was not installed byte for byte")
            packages |= {member["id"] for member in fetched["members"] if member["id"].startswith(("pypi:", "npm:"))}
            files += len(tree(skill))
        timed("verify")
    print(f"{len(skills)} skills, {files} files, {len(packages)} packages: admitted, and identical once installed")
    for command, total in seconds.items():
        print(f"{command:8} {total:6.1f} s in all")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
