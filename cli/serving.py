"""`serve`."""

import os
from pathlib import Path

import click
from msgspec.structs import replace

from .common import Output, command


@command()
@click.option("--data", metavar="DIR", type=click.Path(path_type=Path), help="Where the registry keeps everything.")
@click.option("--port", default=8642, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
def serve(output: Output, data: Path | None, port: int, host: str) -> None:
    """Run the embedded registry: web, workers and database in one process.

    The first start writes an admin's token to DIR/admin-token.
    """
    from ..registry import embedded
    from ..workers.settings import Settings

    settings = Settings.from_environment({**os.environ, **({"SKILLBOUND_DATA": str(data)} if data else {})})
    with embedded.prepared(settings, host, port) as (started, port):
        lines = [
            f"Skillbound is serving {started.url}",
            f"  dashboard   {started.sign_in}  (works once)",
            f"  log in      skillbound login {started.url} < {started.admin_token_file}",
            f"  trust root  {started.fingerprint}",
        ]
        output.result(started, lines)
        embedded.serve(replace(settings, public_url=settings.public_url or started.url), host, port)
