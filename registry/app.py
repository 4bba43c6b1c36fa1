"""Builds the Flask application."""

import logging
import pkgutil
from importlib import import_module

from flask import Flask, Response
from sqlalchemy.exc import OperationalError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from ..core.errors import SkillboundError
from ..core.limits import MIB
from ..core.protocol import Problem
from . import api, dashboard
from .api import routing
from .context import Registry, registry

_log = logging.getLogger(__name__)


def create_app(context: Registry) -> Flask:
    app = Flask("skillbound", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MIB  # the routes that take uploads raise it once they know the caller
    app.extensions["skillbound"] = context
    for module in pkgutil.iter_modules(api.__path__):  # importing a module declares its routes
        import_module(f".{module.name}", api.__name__)
    app.register_blueprint(routing.blueprint)
    dashboard.install(app)
    app.add_url_rule("/healthz", "healthz", lambda: routing.answer({"status": "ok"}))
    app.register_error_handler(Exception, _handle)
    return app


def _handle(error: Exception) -> Response:
    problem = problem_for(error)
    response = dashboard.error_page(problem) or routing.refuse(problem)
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
