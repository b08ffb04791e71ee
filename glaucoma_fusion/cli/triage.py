from collections import Counter
from pathlib import Path
from typing import Any

import click

from glaucoma_fusion.cli.options import (
    FOLDER,
    device_option,
    json_option,
    operating_point_options,
    print_json,
    run_option,
    source_options,
)


@click.command("triage")
@click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="INPUT...")
@click.option("--out", type=FOLDER, required=True, metavar="DIR", help="For index.html and patients.csv.")
@run_option
@operating_point_options
@device_option
@source_options("inputs")
@click.option("--ignore-masks", is_flag=True, help="Outline the photographs even where the table names masks.")
@json_option
def command(inputs: tuple[Path, ...], out: Path, run: Path | None, as_json: bool, **options: Any) -> None:
    """List the patients to see first, with a page for each.

    INPUT is an image, a folder, or a table with the column image and, if known, patient, eye and date. Exits with 1 if
    a file cannot be read.
    """
    from glaucoma_fusion.data.corrections import DECISIONS
    from glaucoma_fusion.referral.triaging import triage
    from glaucoma_fusion.system.wording import counted

    result = triage(inputs, out, run, **options)
    if as_json:
        print_json(result.patients)
    else:
        counts = Counter(row["decision"] for row in result.patients)
        shares = ", ".join(f"{counts[decision]:,} {decision}" for decision in DECISIONS)
        click.echo(f"{counted(len(result.patients), 'patient')}: {shares}\n{result.page}")
    if result.unreadable:
        raise click.ClickException(
            f"{result.unreadable} of {len(result.photographs)} files could not be read; photographs.csv says why."
        )
