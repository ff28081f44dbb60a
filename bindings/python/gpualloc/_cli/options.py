"""The options that several commands share."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

import click

from .. import Error
from .configuration import SWITCHES
from .tables import NO_HEADERS

_Command = TypeVar("_Command", bound=Callable[..., Any])
_ALL_NAMESPACES = "gpualloc.all_namespaces"

files = click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    metavar="FILE",
    help="Objects as JSON or YAML, or a directory of them; repeatable. Default: standard input, which is also `-`.",
)
selector = click.option("-l", "--selector", default="", help="A label selector, as in kubectl: app=web,tier!=db.")


def _remembered(key: str, *flags: str, text: str) -> Callable[[_Command], _Command]:
    """A flag for which the command gets no parameter: the context keeps it under `key`."""

    def keep(context: click.Context, _option: click.Parameter, given: bool) -> None:
        context.meta[key] = given

    return click.option(*flags, is_flag=True, is_eager=True, expose_value=False, callback=keep, help=text)


def namespace(command: _Command) -> _Command:
    def unless_all(context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
        return None if context.meta[_ALL_NAMESPACES] else name

    command = _remembered(_ALL_NAMESPACES, "-A", "--all-namespaces", text="All namespaces, which is the default.")(
        command
    )
    return click.option("-n", "--namespace", callback=unless_all, help="The namespace, as in kubectl.")(command)


def output(command: _Command) -> _Command:
    command = _remembered(NO_HEADERS, "--no-headers", text="Print tables without their headers.")(command)
    text = "Tables of at most 120 columns, tables with everything, or data."
    return click.option("-o", "--output", type=click.Choice(["table", "wide", "json"]), default="table", help=text)(
        command
    )


def _switch(vendor: str) -> Callable[[_Command], _Command]:
    """One of HAMi's `--enable-` flags. The command gets no parameter for it: `checked_config` applies it."""

    def keep(context: click.Context, _option: click.Parameter, enabled: bool | None) -> None:
        if enabled is not None:
            context.meta.setdefault(SWITCHES, {})[f"enable{vendor}"] = enabled

    flags = f"--enable-{vendor.lower()}/--no-enable-{vendor.lower()}"
    text = f"Whether to read {vendor}'s chips. Default: yes."
    return click.option(flags, default=None, expose_value=False, callback=keep, help=text)


def config(command: _Command) -> _Command:
    text = "HAMi's device configuration: the YAML file or its ConfigMap."
    file = click.option("--config", "config_file", metavar="FILE", help=text)
    return file(_switch("Ascend")(_switch("Iluvatar")(command)))


def _time(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise Error(f"--at: {text!r} is not a time such as 2026-01-05T10:20:43Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


at = click.option("--at", metavar="TIME", callback=_time, help="Answer for this RFC 3339 time. Default: now.")
