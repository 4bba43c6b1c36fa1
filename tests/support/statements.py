"""Notes what SQLite itself is asked, since a `Lookup` goes past SQLAlchemy's events."""

import threading
from contextlib import contextmanager

from sqlalchemy import event


@contextmanager
def noting(database):
    """Only this thread's statements: a timer writes metrics meanwhile."""
    seen, own = [], threading.current_thread()

    def trace(driver, *_):
        driver.set_trace_callback(lambda text: threading.current_thread() is own and seen.append(text))

    event.listen(database.engine, "checkout", trace)
    yield seen
    event.remove(database.engine, "checkout", trace)
    assert seen
