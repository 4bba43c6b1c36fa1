"""Other clients' protocols, read-only. Each module gives one client's shape to what `delivery` admits."""

from flask import Flask

from . import apm, claude, clawhub, discovery


def install(app: Flask) -> None:
    for protocol in (apm, claude, clawhub, discovery):
        app.register_blueprint(protocol.blueprint)
