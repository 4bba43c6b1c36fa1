"""Behaviour that looks hostile, whatever a declaration allows."""
