from pathlib import Path

import click

from glaucoma_fusion.cli.options import EXISTING, FOLDER


@click.command("export")
@click.argument("run", type=EXISTING)
@click.option("--out", type=FOLDER, metavar="DIR", help="A new or empty folder.  [default: RUN/export]")
def command(run: Path, out: Path | None) -> None:
    """Write a run's members as Keras and ONNX files.

    They need no gfuse, and give each member's probabilities. export.json says what each one takes.
    """
    from glaucoma_fusion.exporting import export

    click.echo(export(run, out))
