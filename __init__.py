"""Skillbound: a registry that admits a skill only within the closure its publisher signed."""

__version__ = "0.1.0"
