"""Scans the given skills with Cisco's static analysers. Prints how many it read, and its start-up's CPU time."""

import logging
import sys
import time

from skill_scanner.core.scanner import SkillScanner

logging.disable()
scanner = SkillScanner()
ready = time.process_time()
results = [scanner.scan_skill(folder, lenient=True) for folder in sys.argv[1:]]
scanner.close()
print(len(results), ready)
