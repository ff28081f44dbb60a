"""Prints manifests/webhook.yaml, narrowed to the resources that the operator's device configuration reads."""

import json
from pathlib import Path

import click

import gpualloc as ga

ANY_EXTENDED_RESOURCE = "resource.contains('/')"


@click.command(help=__doc__)
@click.option(
    "--device-config", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="As main.py has it."
)
def main(device_config: Path | None) -> None:
    try:
        cluster = ga.Cluster(config=device_config.read_text(errors="replace") if device_config else None)
    except ga.Error as cause:
        raise click.UsageError(str(cause)) from cause
    manifest = (Path(__file__).parent / "manifests" / "webhook.yaml").read_text()
    resources = json.dumps(ga.Extender(cluster).managed_resources)
    click.echo(manifest.replace(ANY_EXTENDED_RESOURCE, f"resource in {resources}"), nl=False)


if __name__ == "__main__":
    main()
