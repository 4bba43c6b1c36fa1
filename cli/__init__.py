"""Argument parsing and printing. Everything else is loaded when a command needs it."""
