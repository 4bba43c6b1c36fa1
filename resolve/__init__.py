"""From a declaration to a closure: skills, PyPI, npm and tools."""
