from pathlib import Path
from typing import Any

import click

from glaucoma_fusion.cli.options import (
    EXISTING,
    FOLDER,
    cluster_option,
    comma_list,
    device_option,
    json_option,
    operating_point_options,
    print_json,
    run_option,
    source_options,
)


@click.command("evaluate")
@click.argument("data", type=EXISTING)
@click.option("--out", required=True, type=FOLDER, metavar="DIR", help="For the predictions, metrics and report.")
@run_option
@click.option("--require", multiple=True, metavar="'auc>=0.9'", help="Exit with 1 unless this holds.")
@click.option("--classes", callback=comma_list, metavar="A,B", help="Score only these labels.")
@click.option("--healthy", metavar="LABEL", help="The healthy label, if its name does not tell.")
@click.option("--as-healthy", callback=comma_list, metavar="A,B", help="Count these labels as healthy.")
@click.option("--other-patients", is_flag=True, help="Ids that the training data had too are other people's here.")
@operating_point_options
@device_option
@cluster_option
@source_options("data")
@json_option
def command(data: Path, out: Path, run: Path | None, as_json: bool, **options: Any) -> None:
    """Score a model on labelled photographs.

    Those that it was trained on are counted, and kept out of the score.
    """
    from glaucoma_fusion.evaluation.evaluating import evaluate
    from glaucoma_fusion.report.terminal import results_text

    result = evaluate(data, out, run, **options)
    if as_json:
        print_json(result.metrics)
    else:
        click.echo(f"{results_text(result.metrics)}\n\nReport: {out / 'report.html'}")
    if result.failures:
        raise click.ClickException("\n".join(result.failures))
