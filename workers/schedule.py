"""Repeats the registry's chores."""

import logging
import threading
import time

from . import advisories, upkeep, watching
from .handlers import Wake
from .storage import Storage

_log = logging.getLogger(__name__)
CHORES = [*watching.CHORES, *upkeep.CHORES, *advisories.CHORES]
_TICK = 0.25


def run_schedule(storage: Storage, wake: Wake, stop: threading.Event) -> None:
    due = dict.fromkeys(CHORES, 0.0)
    while True:
        for chore in [chore for chore, when in due.items() if when <= time.monotonic()]:
            try:
                chore.run(storage, wake)
            except Exception:
                _log.exception("The chore %s failed, and will run again.", chore.run.__name__)
            due[chore] = time.monotonic() + chore.every
        if stop.wait(_TICK):
            return
