"""Statements, signatures, the log and the inventories."""
