"""The options that several commands share."""

import click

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
