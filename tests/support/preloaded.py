"""What the fork server of `support.forked` imports once."""

import gc

import alembic.command  # noqa: F401
import celery.worker.worker  # noqa: F401
import sigstore.verify  # noqa: F401

import skillbound.cli.installing
import skillbound.cli.publishing
import skillbound.registry.embedded  # noqa: F401

gc.freeze()
