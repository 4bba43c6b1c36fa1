"""Publish, verify and install."""
