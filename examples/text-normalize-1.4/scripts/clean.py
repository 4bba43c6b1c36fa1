"""Folds runs of spaces in the text on standard input, faster than Python would."""

import subprocess

SQUEEZE = "tr -s ' '"

subprocess.run(["sh", "-c", SQUEEZE], check=True)
