from pathlib import Path

import click

from glaucoma_fusion.cli.options import EXISTING, FOLDER


@click.command("export")
@click.argument("run", type=EXISTING, required=False)
@click.option("--out", type=FOLDER, metavar="DIR", help="A new or empty folder.  [default: RUN/export]")
def command(run: Path | None, out: Path | None) -> None:
    """Write a run's members as Keras and ONNX files.

    They need no gfuse, and give each member's probabilities. export.json says what each one takes. Without
    RUN, the ready model is exported.
    """
    from glaucoma_fusion.inference.exporting import export

    click.echo(export(run, out))
