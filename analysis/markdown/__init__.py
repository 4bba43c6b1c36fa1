"""Markdown as an agent reads it. Needs, findings and dependencies all start from one split of each file.

Start with `structure.py`.
"""
