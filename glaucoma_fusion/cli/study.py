from pathlib import Path

import click

from glaucoma_fusion.cli.options import (
    EXISTING,
    FOLDER,
    cluster_option,
    device_option,
    json_option,
    print_json,
    source_options,
)


@click.command("study")
@click.argument("file", metavar="FILE.toml", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", type=FOLDER, metavar="DIR", help="The study's folder. The same command resumes it.")
@click.option("--data", multiple=True, type=EXISTING, help="Use this in place of the file's data. Repeatable.")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a key of the file. Repeatable.")
@click.option("--estimate", is_flag=True, help="Train nothing; print what the study would cost.")
@device_option
@cluster_option
@source_options("data")
@json_option
def command(
    file: Path,
    out: Path | None,
    data: tuple[Path, ...],
    overrides: tuple[str, ...],
    estimate: bool,
    device: str,
    cluster: str | None,
    as_json: bool,
) -> None:
    """Compare a grid of members and settings, with repeats.

    \b
    gfuse study trish.toml --out DIR --set repeats=3 --set 'grid.optimizer=["adamax"]'
    """
    if out is None and not estimate:
        raise click.UsageError("Missing option '--out'.")
    from glaucoma_fusion.study.cost import cost_text
    from glaucoma_fusion.study.running import estimate_study, run_study
    from glaucoma_fusion.study.tables import results_text

    if estimate or out is None:
        result = estimate_study(file, out, data=data, overrides=overrides, device=device, cluster=cluster)
        text = cost_text(result)
    else:
        result = run_study(file, out, data=data, overrides=overrides, device=device, cluster=cluster)
        text = f"{results_text(result)}\n\nReport: {out / 'report.html'}"
    if as_json:
        print_json(result)
    else:
        click.echo(text)
