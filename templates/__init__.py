"""The dashboard's HTML and static files."""
