"""Runs one job under a lease."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy.exc import SQLAlchemyError

from ..core.errors import SkillboundError
from ..store import jobs
from ..store.jobs import Job, LeaseLost
from . import advisories, fetching, publishing, upkeep, watching
from .catalogue import StateMoved
from .handlers import Handler, fail
from .services import Run, Services

_log = logging.getLogger(__name__)
_MOST_FAILURES = 3
_MOST_RESTARTS = 20
_HEARTBEAT = 0.3


HANDLERS = {
    "publish": Handler(publishing.publish, publishing.give_up),
    "dry-run": Handler(publishing.dry_run),
    "fetch": Handler(fetching.answer_query, fetching.give_up),
    "recheck": Handler(fetching.answer_query, fetching.give_up),
    **watching.HANDLERS,
    **upkeep.HANDLERS,
    **advisories.HANDLERS,
}


def run_job(services: Services, number: int) -> None:
    with services.database.write() as connection:
        job = jobs.claim(connection, number, services.settings.job_lease)
    if job is None:
        return
    handler = HANDLERS[job.kind]
    with _leased(services, job) as progress, suppress(LeaseLost):
        run = Run(services, job, progress)
        try:
            _until_settled(handler, run)
        except SkillboundError as error:
            fail(run, error)
        except LeaseLost:
            raise
        except Exception:
            _log.exception("Job %d failed.", job.id)
            if job.failures + 1 >= _MOST_FAILURES:
                handler.give_up(run, f"The registry failed on job {job.id}; its operator's log has the cause.")
            else:
                with services.database.write() as connection:
                    jobs.retry(connection, job, after=2**job.failures)


def _until_settled(handler: Handler, run: Run) -> None:
    for _ in range(_MOST_RESTARTS):
        with suppress(StateMoved):
            return handler.work(run)
    return handler.give_up(run, "The skills in this closure kept changing while it was being resolved; try again.")


@contextmanager
def _leased(services: Services, job: Job) -> Iterator[Callable[[str], None]]:
    """Renews the lease while the block runs, and passes on the progress that it reports."""
    lease, latest, finished = services.settings.job_lease, [""], threading.Event()

    def heartbeat() -> None:
        written, renewed = "", time.monotonic()
        while not finished.wait(_HEARTBEAT):
            if latest[0] != written or time.monotonic() - renewed > lease / 3:
                with suppress(SQLAlchemyError), services.database.write() as connection:
                    jobs.renew(connection, job, lease, written := latest[0])
                    renewed = time.monotonic()

    threading.Thread(target=heartbeat, name=f"lease-{job.id}", daemon=True).start()
    try:
        yield lambda phrase: latest.__setitem__(0, phrase)
    finally:
        finished.set()
