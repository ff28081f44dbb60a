"""The options that several commands share."""

from datetime import UTC, datetime

import click

from .. import Error

files = click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    metavar="FILE",
    help="Objects as JSON or YAML; repeatable. Default: standard input, which is also `-`.",
)
namespace = click.option("-n", "--namespace", help="The namespace, as in kubectl.")
output = click.option(
    "-o", "--output", type=click.Choice(["table", "json"]), default="table", help="Tables for people, or data."
)
config = click.option(
    "--config", "config_file", metavar="FILE", help="HAMi's device configuration: the YAML file or its ConfigMap."
)


def _time(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise Error(f"--at: {text!r} is not a time such as 2026-01-05T10:20:43Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


at = click.option("--at", metavar="TIME", callback=_time, help="Answer for this RFC 3339 time. Default: now.")
