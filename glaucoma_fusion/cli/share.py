from pathlib import Path

import click

from glaucoma_fusion.cli.options import EXISTING, FOLDER


@click.command("share")
@click.argument("run", type=EXISTING)
@click.option("--out", required=True, type=FOLDER, metavar="DIR", help="A new folder.")
def command(run: Path, out: Path) -> None:
    """Copy a run's model without its patients' data.

    The copy predicts, evaluates and explains like the run, and holds no image, image name or label.
    """
    from glaucoma_fusion.runs.sharing import share

    click.echo(share(run, out))
