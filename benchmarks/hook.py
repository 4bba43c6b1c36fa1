"""What the check at load time adds to each use of a skill: the installed command, through the shell, start to exit.

python benchmarks/hook.py PROJECT SKILL...    PROJECT has fetched each SKILL, which is a folder's name
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 30


def hook_command() -> str:
    with tempfile.TemporaryDirectory() as scratch:
        install = [sys.executable, "-m", "skillbound", "hook", "install", "--json"]
        return str(json.loads(subprocess.check_output(install, cwd=scratch))["command"])


def once(command: str, project: Path, skill: str) -> tuple[float, float]:
    """Wall and CPU milliseconds."""
    event = {"hook_event_name": "PreToolUse", "tool_name": "Skill", "tool_input": {"skill": skill}, "cwd": str(project)}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, shell=True, cwd=project, input=json.dumps(event), text=True, check=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * wall, 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def main() -> None:
    parser = argparse.ArgumentParser(description="What the check at load time adds to each use of a skill.")
    parser.add_argument("project", type=Path)
    parser.add_argument("skills", nargs="+")
    arguments = parser.parse_args()
    # With --only-locked, a misspelt name fails instead of timing a check of nothing.
    command = hook_command().replace("hook check", "hook check --only-locked")
    for skill in arguments.skills:
        walls, cpus = zip(*(once(command, arguments.project.absolute(), skill) for _ in range(RUNS)), strict=True)
        median, slow, cpu = statistics.median(walls), statistics.quantiles(walls, n=20)[-1], statistics.median(cpus)
        print(f"{skill}: median {median:.0f} ms, 95th percentile {slow:.0f} ms, CPU {cpu:.0f} ms")


if __name__ == "__main__":
    main()
