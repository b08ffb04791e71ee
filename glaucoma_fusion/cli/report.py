from pathlib import Path

import click

from glaucoma_fusion.cli.options import json_option, print_json


@click.command("report")
@click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
@json_option
def command(run: Path, as_json: bool) -> None:
    """Write a run's report.html and figures again.

    RUN may also be the folder of an evaluation or a fusion. The images are not needed.
    """
    from glaucoma_fusion.report.html_report import write_report

    page = write_report(run)
    if as_json:
        print_json({"report": str(page)})
    else:
        click.echo(page)
