"""The embedded registry: one process that serves, works and sweeps, with no other service."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from flask import Flask
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels
from msgspec import Struct

from ..core.errors import BadInput
from ..store import accounts, jobs
from ..workers.queue import Queue
from ..workers.runner import run_job
from ..workers.schedule import run_schedule
from ..workers.services import Services
from ..workers.settings import Settings
from ..workers.storage import Storage
from .app import create_app
from .context import THREADS, Registry

ADMIN = "admin"
LINK_LIFETIME = 3600


class Started(Struct, frozen=True):
    url: str
    sign_in: str
    admin_token_file: str
    fingerprint: str


@contextmanager
def prepared(settings: Settings, host: str, port: int) -> Iterator[tuple[Started, int]]:
    """Takes the data folder for this process, sets it up on first use, and settles the port."""
    port = _free_port(host, port)
    storage = Storage(settings)
    try:
        lock = FileLock(settings.data / "serve.lock").acquire(timeout=2)
    except Timeout:
        raise BadInput(f"Another registry is already serving {settings.data}.") from None
    with lock:
        storage.database.migrate()
        services = Services(storage)
        token_file = settings.data / "admin-token"
        with storage.database.write() as connection:
            if not accounts.has_users(connection):
                accounts.add_user(connection, ADMIN, admin=True, creates_namespaces=True)
                _write_secret(token_file, accounts.issue(connection, ADMIN, scope="admin", label="first start"))
            link = accounts.issue(connection, ADMIN, kind="link", scope="admin", lifetime=LINK_LIFETIME)
            jobs.expire_all(connection)
        services.close()
        storage.database.close()
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        yield Started(url, f"{url}/sign-in/{link}", str(token_file), services.authority.trust.fingerprint), port


def serve(settings: Settings, host: str, port: int) -> None:
    """Runs until it is interrupted."""
    server = Granian(
        "skillbound",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        blocking_threads=THREADS,
        backpressure=1024,
        websockets=False,
        log_level=LogLevels.error,
        log_dictconfig={"handlers": {name: {"class": "logging.StreamHandler"} for name in ("console", "access")}},
        workers_kill_timeout=2,
    )
    server.serve(target_loader=partial(_load, settings, os.getpid()), wrap_loader=False)


def _load(settings: Settings, parent: int) -> Flask:
    """Runs in the server's worker process, after the fork: the in-memory broker belongs to one process."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    storage, queue = Storage(settings), Queue()
    queue.work_in_background(partial(run_job, Services(storage)))
    threading.Thread(target=queue.sweep, args=(storage.database, threading.Event()), daemon=True).start()
    threading.Thread(target=run_schedule, args=(storage, queue.wake, threading.Event()), daemon=True).start()
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    return create_app(Registry(storage, queue.wake))


def _follow(parent: int) -> None:
    """Ends this process with its parent, so that a killed registry leaves nothing holding its port."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _free_port(host: str, port: int) -> int:
    """The server shares ports with whoever else asks to, so it would not notice that one is taken."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise BadInput(f"Port {port} on {host} cannot be used ({cause}); choose another with --port.") from None


def _write_secret(path: Path, secret: str) -> None:
    path.unlink(missing_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(secret + "\n")
        file.flush()
        os.fsync(file.fileno())
