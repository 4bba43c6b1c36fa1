"""Celery's part: it carries job ids to workers, and a sweeper sends again what it loses."""

import logging
import threading
from collections.abc import Callable

from celery import Celery
from sqlalchemy.exc import SQLAlchemyError

from ..store import jobs
from ..store.database import Database

_log = logging.getLogger(__name__)
_TASK = "skillbound.job"
_SWEEP_EVERY = 1.0
_EMBEDDED_THREADS = 8


class Queue:
    def __init__(self) -> None:
        self.celery = Celery("skillbound", broker="memory://localhost", set_as_current=False)
        self.celery.conf.update(
            broker_transport_options={"polling_interval": 0.01},
            task_ignore_result=True,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            # With a bound, a polling transport stalls for seconds whenever the bound is reached.
            worker_prefetch_multiplier=0,
        )

    def wake(self, job: int) -> None:
        """Call it after the job's row is committed. If the message is lost, the sweeper sends another."""
        try:
            self.celery.send_task(_TASK, (job,), retry=False)
        except Exception:
            _log.warning("The broker did not take job %d; the sweeper will send it again.", job, exc_info=True)

    def work_in_background(self, run: Callable[[int], None]) -> None:
        def work(job: int) -> None:
            run(job)

        self.celery.task(name=_TASK, shared=False)(work)
        self.celery.set_default()  # pool threads look their task up in the default application
        worker = self.celery.WorkController(
            pool_cls="threads",
            concurrency=_EMBEDDED_THREADS,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        threading.Thread(target=worker.start, name="worker", daemon=True).start()

    def sweep(self, database: Database, stop: threading.Event) -> None:
        while True:
            try:
                with database.read() as connection:
                    late = jobs.overdue(connection)
                if late:
                    with database.write() as connection:
                        jobs.requeue(connection, late)
                for job in late:
                    self.wake(job)
            except SQLAlchemyError:
                _log.warning("The sweeper cannot reach the database.", exc_info=True)
            if stop.wait(_SWEEP_EVERY):
                return
