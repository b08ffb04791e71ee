"""Option types that several commands share."""

import json
from pathlib import Path
from typing import Any

import click

from glaucoma_fusion.system.devices import DEVICES

EXISTING = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
run_option = click.option("--run", type=EXISTING, metavar="RUN", help="A run folder. [default: the ready model]")
device_option = click.option("--device", type=click.Choice(DEVICES), default="auto", help="gpu fails if there is none.")
cluster_option = click.option("--cluster", metavar="ADDRESS", help="HOST:PORT of a Ray cluster to work on, or auto.")


def comma_list(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[str, ...] | None:
    if value is None:
        return None
    names = tuple(dict.fromkeys(name.strip() for name in value.split(",") if name.strip()))
    if not names:
        raise click.BadParameter("expected names with commas between them")
    return names


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False))


def operating_point_options(command: Any) -> Any:
    command = click.option("--prevalence", type=float, help="Adjust the probabilities to this share of disease.")(
        command
    )
    return click.option("--specificity", type=float, help="Decide by the threshold that gives this specificity.")(
        command
    )
