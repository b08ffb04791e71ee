from pathlib import Path
from typing import Any

import click

from glaucoma_fusion.cli.options import (
    EXISTING,
    FOLDER,
    column_option,
    comma_list,
    json_option,
    operating_point_options,
    print_json,
)
from glaucoma_fusion.data.data_source import DataSource
from glaucoma_fusion.metrics.rule_names import RULES
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.wording import printable


@click.command("fuse")
@click.argument("inputs", metavar="RUN_OR_CSV...", nargs=-1, required=True, type=EXISTING)
@click.option("--rule", type=click.Choice(RULES), help="[default: the run's rule, or vote]")
@click.option("--models", callback=comma_list, metavar="A,B", help="Fuse only these members.")
@click.option(
    "--out",
    type=FOLDER,
    metavar="DIR",
    help="For the scores and report, and from one RUN a new run. Otherwise only print.",
)
@click.option("--healthy", metavar="CLASS", help="The healthy class, if its name does not tell.")
@column_option
@click.option("--sensitivity", type=float, help="Decide by the threshold that gives this sensitivity.")
@operating_point_options
@json_option
def command(inputs: tuple[Path, ...], out: Path | None, as_json: bool, columns: dict[str, str], **options: Any) -> None:
    """Fuse saved predictions, from runs or other tools.

    A CSV file has the columns image, label and p_CLASS for each class, and optionally group and fold.
    """
    from glaucoma_fusion.fusion.fusing import fuse
    from glaucoma_fusion.report.terminal import results_text

    metrics = fuse([DataSource(path, columns) for path in inputs], out, **options)
    for message in metrics["notes"]:
        note(printable(message))
    if as_json:
        print_json(metrics)
    else:
        click.echo(results_text(metrics) + (f"\n\nReport: {out / 'report.html'}" if out else ""))
