"""Option types that several commands share."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from glaucoma_fusion.data.data_source import ROLES, DataSource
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


def _columns(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [(role.strip().lower(), name.strip()) for role, _, name in (value.partition("=") for value in values)]
    if not all(role and name for role, name in pairs):
        raise click.BadParameter("expected ROLE=NAME, as in label=Glaucoma")
    if len(dict(pairs)) < len(pairs) or len({name for _, name in pairs}) < len(pairs):
        raise click.BadParameter("a role or a column is named twice")
    return dict(pairs)


column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    callback=_columns,
    metavar="ROLE=NAME",
    help=f"A table's own name for one of: {', '.join(ROLES)}. Repeatable.",
)


def source_options(argument: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the options of a DataSource. Where one is given, the paths in `argument` become DataSources."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @column_option
        @click.option("--images", type=EXISTING, metavar="DIR", help="Where a table's images are.")
        @click.option("--name-pattern", metavar="REGEX", help=r"Roles in file names, as in '(?P<patient>\d+)_'.")
        @click.option("--corrections", type=EXISTING, metavar="FILE", help="A file saved from the triage page.")
        @functools.wraps(command)
        def with_sources(**values: Any) -> None:
            options = {name: values.pop(name) for name in ("columns", "images", "name_pattern", "corrections")}
            if any(value not in (None, {}) for value in options.values()):
                paths = values[argument]
                if not paths:
                    raise click.UsageError(
                        f"--column, --images and --name-pattern are about --{argument}, so give that too"
                    )
                several = isinstance(paths, tuple)
                sources = tuple(DataSource(path, **options) for path in (paths if several else [paths]))
                values[argument] = sources if several else sources[0]
            command(**values)

        return with_sources

    return decorate


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False))


def operating_point_options(command: Any) -> Any:
    command = click.option("--prevalence", type=float, help="Adjust the probabilities to this share of disease.")(
        command
    )
    return click.option("--specificity", type=float, help="Decide by the threshold that gives this specificity.")(
        command
    )
