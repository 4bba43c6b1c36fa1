"""Times each page at 1,000 and at 10,000 skills, and counts its queries.

    python benchmarks/pages.py [--sizes 1000 10000] [--repeat 30]

A few skills are really published, and the rest are copies of their rows under other names: ten to a namespace, each
with a description of 40 words, one in ten needing a shell, and one in a hundred rejected. Pages are drawn in this
process and timed by its CPU clock. The sizes take turns, so that a busy machine slows both alike.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.catalogue import Site, pages_of, seed


def main() -> None:
    parser = argparse.ArgumentParser(description="Times each page at two sizes of the catalogue.")
    parser.add_argument("--sizes", type=int, nargs=2, default=[1000, 10000])
    parser.add_argument("--repeat", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        story = seed(Path(scratch, "seed"))
        sites = [Site(story, Path(scratch, str(size)), size) for size in options.sizes]
        print(f"| Page | Viewer | Queries | ms at {options.sizes[0]:,} | ms at {options.sizes[1]:,} | Ratio |")
        print("|---|---|---|---|---|---|")
        for name, url in pages_of(story).items():
            for viewer in ("admin", "reader"):
                queries = " / ".join(dict.fromkeys(str(site.queries(viewer, url)) for site in sites))
                rounds = [[_seconds(site, viewer, url) for site in sites] for _ in range(options.repeat)]
                small, large = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
                print(f"| {name} | {viewer} | {queries} | {small:.1f} | {large:.1f} | {large / small:.2f} |")


def _seconds(site: Site, viewer: str, url: str) -> float:
    started = time.thread_time()
    site.get(viewer, url)
    return time.thread_time() - started


if __name__ == "__main__":
    main()
