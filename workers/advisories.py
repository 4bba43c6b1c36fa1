"""Background work."""

from .handlers import Chore, Handler

HANDLERS: dict[str, Handler] = {}
CHORES: list[Chore] = []
