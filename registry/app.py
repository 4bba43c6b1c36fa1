"""Builds the Flask application."""

import logging

from flask import Flask, Response
from sqlalchemy.exc import OperationalError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from ..core.errors import SkillboundError
from ..core.limits import MIB
from ..core.protocol import Problem
from .api import identity, openapi, roots, routing, skills, submissions  # noqa: F401  (importing declares the routes)
from .context import Registry, registry

_log = logging.getLogger(__name__)


def create_app(context: Registry) -> Flask:
    app = Flask("skillbound", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MIB  # the routes that take uploads raise it once they know the caller
    app.extensions["skillbound"] = context
    app.register_blueprint(routing.blueprint)
    app.add_url_rule("/healthz", "healthz", lambda: routing.answer({"status": "ok"}))
    app.register_error_handler(Exception, _handle)
    return app


def _handle(error: Exception) -> Response:
    response = routing.refuse(problem_for(error))
    if isinstance(error, HTTPException):
        response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
    return response


def problem_for(error: Exception) -> Problem:
    if isinstance(error, SkillboundError):
        return Problem.of(error)
    if isinstance(error, RequestEntityTooLarge):
        limit = registry().settings.limits.describe("upload_bytes")
        return Problem.because("limit-exceeded", f"The request is too large; a packed skill must be within {limit}.")
    if isinstance(error, HTTPException):
        reason = "not-found" if error.code == 404 else "bad-input"
        return Problem.because(reason, error.description or error.name, status=error.code)
    _log.error("A request failed.", exc_info=error)
    if isinstance(error, OperationalError):
        return Problem.because("indeterminate", "The registry cannot reach its database; try again.")
    return Problem.because("indeterminate", "The registry failed; its operator's log has the cause.", status=500)
