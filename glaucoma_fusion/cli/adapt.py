from pathlib import Path
from typing import Any

import click

from glaucoma_fusion.cli.options import (
    EXISTING,
    FOLDER,
    comma_list,
    json_option,
    print_json,
    run_option,
    source_options,
)
from glaucoma_fusion.system.devices import DEVICES
from glaucoma_fusion.system.wording import printable


@click.command("adapt")
@click.argument("data", nargs=-1, required=True, type=EXISTING)
@click.option("--out", required=True, type=FOLDER, metavar="RUN", help="For the new run.")
@run_option
@click.option("--sensitivity", type=float, help="Set the threshold for this sensitivity. [default: 0.9]")
@click.option("--specificity", type=float, help="Set it for this specificity instead.")
@click.option("--classes", callback=comma_list, metavar="A,B", help="Use only these labels.")
@click.option("--healthy", metavar="LABEL", help="The healthy label, if its name does not tell.")
@click.option("--as-healthy", callback=comma_list, metavar="A,B", help="Count these labels as healthy.")
@click.option("--other-patients", is_flag=True, help="Ids that the training data had too are other people's here.")
@click.option("--device", type=click.Choice(DEVICES), default="cpu", help="gpu fails if there is none.")
@source_options("data")
@json_option
def command(data: tuple[Path, ...], out: Path, run: Path | None, as_json: bool, **options: Any) -> None:
    """Fit a model to a hospital's own labels.

    Sets its calibration and threshold, refits heads where cross-validation shows a gain, and writes a new run.
    """
    from glaucoma_fusion.adaptation.adapting import adapt
    from glaucoma_fusion.report.terminal import adaptation_text

    result = adapt(data, out, run, **options)
    if as_json:
        print_json(result.to_json())
    else:
        click.echo(f"{adaptation_text(result.to_json())}\n\nReport: {out / 'report.html'}")
    if result.unreadable:
        lines = [f"{image} cannot be read: {reason}" for image, reason in result.unreadable.items()]
        raise click.ClickException(printable("\n".join([*lines, "The run was adapted to the other photographs."])))
