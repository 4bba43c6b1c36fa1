"""`admin`: each module here lists its subcommands in `COMMANDS`."""

import pkgutil
from importlib import import_module

import click


@click.group()
def admin() -> None:
    """Manage a registry."""


for _module in pkgutil.iter_modules(__path__):
    for _command in getattr(import_module(f".{_module.name}", __name__), "COMMANDS", ()):
        admin.add_command(_command)
