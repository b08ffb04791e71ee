import sys
from pathlib import Path

import click

from glaucoma_fusion.cli.options import (
    cluster_option,
    device_option,
    json_option,
    operating_point_options,
    print_json,
    run_option,
    source_options,
)


@click.command("predict")
@click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="INPUT...")
@run_option
@operating_point_options
@device_option
@cluster_option
@source_options("inputs")
@click.option("--ignore-masks", is_flag=True, help="Outline the photographs even where the table names masks.")
@json_option
def command(
    inputs: tuple[Path, ...],
    run: Path | None,
    specificity: float | None,
    prevalence: float | None,
    device: str,
    cluster: str | None,
    ignore_masks: bool,
    as_json: bool,
) -> None:
    """Diagnose photographs, as CSV.

    INPUT is an image, a folder, or a table with the column image. Exits with 1 if a file cannot be read.
    """
    from glaucoma_fusion.inference.prediction import predict
    from glaucoma_fusion.system.spreadsheet import csv_writer

    answers = predict(
        inputs,
        run,
        specificity=specificity,
        prevalence=prevalence,
        device=device,
        cluster=cluster,
        ignore_masks=ignore_masks,
    )
    if as_json:
        print_json([answer.to_json() for answer in answers])
    else:
        csv_writer(sys.stdout).writerows(answers.table())
    if failed := sum(answer.failed for answer in answers):
        raise click.ClickException(f"{failed} of {len(answers)} files could not be read; their status says why.")
