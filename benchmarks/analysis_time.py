"""CPU time of analysing every skill under some folders, in one process.

python benchmarks/analysis_time.py FOLDER...
"""

import argparse
import os
import time
from pathlib import Path

from skillbound.analysis.skill import analyse_skill
from skillbound.core.limits import Limits
from skillbound.core.tree import INSTRUCTIONS_FILE, File


def main() -> None:
    parser = argparse.ArgumentParser(description="CPU time of analysing every skill under some folders.")
    parser.add_argument("folders", type=Path, nargs="+")
    folders = parser.parse_args().folders
    found = (path.parent for folder in folders for path in sorted(folder.rglob(INSTRUCTIONS_FILE)))
    skills = [skill for skill in found if "fixtures" not in skill.parts]
    seconds, opaque = 0.0, 0
    for skill in skills:
        paths = [path for path in skill.rglob("*") if path.is_file()]
        files = {
            path.relative_to(skill).as_posix(): File(path.read_bytes(), os.access(path, os.X_OK)) for path in paths
        }
        start = time.process_time()
        facts = analyse_skill(files, Limits())
        seconds += time.process_time() - start
        opaque += any(need.capability.name == "code.opaque" for need in facts.needs)
    print(f"{len(skills)} skills in {seconds:.1f} CPU seconds; {opaque} hold opaque code")


if __name__ == "__main__":
    main()
