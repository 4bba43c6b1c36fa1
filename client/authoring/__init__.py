"""Scanning skills, drafting their declarations and importing whole collections."""
