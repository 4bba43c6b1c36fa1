"""Example skills. `skillbound demo` publishes them."""
