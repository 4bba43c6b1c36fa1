"""The made-up skills that several rows share."""

import random
from collections.abc import Iterable

from support.registry import User

_PARAGRAPH = "Summarise the report in plain words, and list each open question under its own heading.\n\n"


def depending_on(names: Iterable[str]) -> str:
    return "[dependencies.skills]\n" + "".join(f'"{name}" = "^1"\n' for name in names)


def usual_files(seed: object) -> dict[str, str]:
    """About 14 KB, the median of real skills."""
    script = "".join(f"def step_{number}(text):\n    return text.strip()[:{number}]\n\n\n" for number in range(80))
    return {"references/guide.md": f"# {seed}\n\n{_PARAGRAPH * 110}", "scripts/steps.py": script}


def fifty_kilobytes(seed: object) -> dict[str, bytes]:
    """They do not compress, so a zip and a tarball of them are the same size."""
    return {"logo.png": b"\x89PNG\r\n\x1a\n\0" + random.Random(str(seed)).randbytes(50_000)}


def publish_ten(user: User) -> str:
    """A skill, its three dependencies, and two of each of those. Returns the name at the top."""
    for number in reversed(range(10)):
        below = {0: (1, 2, 3), 1: (4, 5), 2: (6, 7), 3: (8, 9)}.get(number, ())
        toml = depending_on(f"bench/part{other}" for other in below)
        user.publish(f"bench/part{number}", toml=toml, files=usual_files(number))
    return "bench/part0"
