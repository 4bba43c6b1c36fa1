"""For each graph, which is a line of JSON, prints SkillFortify's CPU milliseconds and how many skills it chose."""

import gc
import json
import sys
import time

from skillfortify.core.dependency import (
    AgentDependencyGraph,
    DependencyResolver,
    SkillDependency,
    SkillNode,
    VersionConstraint,
)

for line in sys.stdin:
    graph = AgentDependencyGraph()
    for name, version, wanted in json.loads(line):
        needs = [SkillDependency(other, VersionConstraint(">=1.0.0")) for other in wanted]
        graph.add_skill(SkillNode(name, version, needs))
    gc.collect()
    started = time.process_time()
    resolution = DependencyResolver(graph, requirements={"top": VersionConstraint(">=1.0.0")}).resolve()
    print((time.process_time() - started) * 1000, len(resolution.installed), flush=True)
