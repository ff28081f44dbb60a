"""The `gpualloc` command: a thin layer over the Python API. It reads files and never contacts a cluster."""

import contextlib
import importlib
import pkgutil
import sys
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
        except KeyboardInterrupt:
            click.echo("gpualloc: interrupted", err=True)
            ctx.exit(130)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs as a program. Python's own status for an exception is 1, which a script would read as "no"."""
        try:
            return self.main(*args, **kwargs)
        except OSError as problem:
            message = f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror or problem
        except Exception as problem:
            if sys.flags.dev_mode:
                raise
            message = f"internal error, {problem!r}; please report it, with what PYTHONDEVMODE=1 prints"
        with contextlib.suppress(OSError):
            click.echo(f"gpualloc: {plain(message)}", err=True)
        sys.stdout = sys.stderr = None  # Or Python tries again, as it exits, to write what could not be written.
        sys.exit(2)


@click.group("gpualloc", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Answer questions about a cluster from the output of `kubectl get ... -o json` or `-o yaml`.

    The exit status is 0, or 1 when the answer is "no", 2 for bad input or a failure, and 3 when it cannot be told.
    """
