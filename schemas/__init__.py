"""Versioned JSON Schemas and golden vectors."""
