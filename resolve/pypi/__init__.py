"""PyPI closures: uv chooses the versions, and the wheels themselves give the edges."""
