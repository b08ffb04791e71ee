from pathlib import Path

import click

from glaucoma_fusion.cli.options import EXISTING, column_option, json_option, print_json
from glaucoma_fusion.data.data_source import DataSource
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.wording import printable


@click.command("compare")
@click.argument("a", type=EXISTING)
@click.argument("b", type=EXISTING)
@click.option("--healthy", metavar="CLASS", help="The healthy class, if its name does not tell.")
@column_option
@json_option
def command(a: Path, b: Path, healthy: str | None, columns: dict[str, str], as_json: bool) -> None:
    """Test whether two results differ on the same images.

    A and B are each a run, an evaluation, a fusion or a predictions file. One of them must have labels.
    """
    from glaucoma_fusion.evaluation.comparing import compare
    from glaucoma_fusion.report.terminal import comparison_text

    comparison = compare(DataSource(a, columns), DataSource(b, columns), healthy=healthy)
    for message in comparison["notes"]:
        note(printable(message))
    if as_json:
        print_json(comparison)
    else:
        click.echo(comparison_text(comparison))
