"""The dashboard: server-rendered pages behind sign-in."""

from flask import Flask, Response

from ...core.protocol import Problem


def install(app: Flask) -> None:
    """Adds the pages."""


def error_page(problem: Problem) -> Response | None:
    """The problem as a page, if the request was for one."""
    return None
