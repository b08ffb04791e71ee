from collections import Counter
from pathlib import Path

import click

from glaucoma_fusion.cli.options import (
    cluster_option,
    device_option,
    json_option,
    operating_point_options,
    run_option,
    source_options,
)
from glaucoma_fusion.cli.streaming import printed_as_csv, printed_as_json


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
    from glaucoma_fusion.inference.prediction import Answer, predict_each

    answers = predict_each(
        inputs,
        run,
        specificity=specificity,
        prevalence=prevalence,
        device=device,
        cluster=cluster,
        ignore_masks=ignore_masks,
    )
    printed = printed_as_json(answers, Answer.to_json, indent=2) if as_json else printed_as_csv(answers)
    failed = Counter(answer.failed for answer in printed)
    if failed[True]:
        raise click.ClickException(
            f"{failed[True]} of {failed.total()} files could not be read; their status says why."
        )
