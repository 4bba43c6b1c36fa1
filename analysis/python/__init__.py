"""Analysis of Python: the scripts of skills, and wheels."""
