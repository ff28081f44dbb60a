"""The `gpualloc` command: a thin layer over the Python API. It reads files and never contacts a cluster."""

import importlib
import pkgutil
from typing import Any

import click

from .. import Error, Refused, __version__
from . import commands
from .output import plain


class _Commands(click.Group):
    """Each module of `commands` holds one command, of its own name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(importlib.import_module(f"{commands.__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Error, Refused) as problem:
            click.echo("\n".join(plain(line) for line in f"gpualloc: {problem}".split("\n")), err=True)
            ctx.exit(2 if isinstance(problem, Error) else 1)
        except MemoryError:
            click.echo("gpualloc: out of memory; one file of JSON takes the least", err=True)
            ctx.exit(2)


@click.group("gpualloc", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Answer questions about a cluster from the output of `kubectl get ... -o json` or `-o yaml`.

    The exit status is 0, or 1 when the answer is "no", or 2 for bad input.
    """
