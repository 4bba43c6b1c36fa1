"""Scans the skills under a project's `.claude/skills` with SkillFortify, and prints how many it read."""

import sys
from pathlib import Path

from skillfortify.core.analyzer import StaticAnalyzer
from skillfortify.parsers.claude_skills import ClaudeSkillsParser

analyser = StaticAnalyzer()
print(len([analyser.analyze(skill) for skill in ClaudeSkillsParser().parse(Path(sys.argv[1]))]))
