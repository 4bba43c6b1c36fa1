"""Writes the account of a run, and watches its workspace."""
