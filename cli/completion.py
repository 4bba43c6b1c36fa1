"""`completion`."""

import click
from click.shell_completion import get_completion_class

from .common import Output, command


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(output: Output, shell: str) -> None:
    """Print the script that completes commands and options in SHELL.

    \b
    bash  skillbound completion bash > ~/.local/share/bash-completion/completions/skillbound
    zsh   skillbound completion zsh > "${fpath[1]}/_skillbound"
    fish  skillbound completion fish > ~/.config/fish/completions/skillbound.fish
    """
    kind = get_completion_class(shell)
    assert kind is not None
    script = kind(click.get_current_context().find_root().command, {}, "skillbound", "_SKILLBOUND_COMPLETE").source()
    output.result({"shell": shell, "script": script}, script.splitlines())
