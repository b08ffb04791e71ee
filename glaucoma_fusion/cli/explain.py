from pathlib import Path

import click

from glaucoma_fusion.cli.options import (
    FOLDER,
    comma_list,
    json_option,
    operating_point_options,
    print_json,
    run_option,
    source_options,
)


@click.command("explain")
@click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="INPUT...")
@run_option
@operating_point_options
@click.option(
    "--method", "methods", default="gradcam,lime,occlusion,activations", callback=comma_list, help="Maps to draw."
)
@click.option("--out", type=FOLDER, help="Folder for the maps, sheets and gallery. [default: explanations]")
@click.option("--member", metavar="NAME", help="Explain this member's vote, not the ensemble's verdict.")
@click.option("--top", type=int, metavar="N", help="Draw only the N most urgent images; all get a verdict.")
@click.option("--seed", default=0, help="Of LIME's samples.")
@click.option("--samples", type=int, help="Passes for LIME and occlusion together. [default: 100 to 400, by cost]")
@click.option("--check", is_flag=True, help="Draw nothing; measure how faithful the maps are.")
@source_options("inputs")
@json_option
def command(
    inputs: tuple[Path, ...],
    run: Path | None,
    specificity: float | None,
    prevalence: float | None,
    methods: tuple[str, ...],
    out: Path | None,
    member: str | None,
    top: int | None,
    seed: int,
    samples: int | None,
    check: bool,
    as_json: bool,
) -> None:
    """Give the verdict, then heatmaps and a sheet.

    INPUT is an image, a folder, or a table with the column image. More than one file gives an HTML gallery too, the
    most urgent first. Exits with 1 if a file cannot be read.
    """
    from glaucoma_fusion.explain.explaining import DEFAULT_OUT, explain_images
    from glaucoma_fusion.explain.faithfulness import check_explanations
    from glaucoma_fusion.explain.wording import answer_text
    from glaucoma_fusion.system.wording import counted, printable

    if check:
        if out or top is not None:
            raise click.UsageError("--check draws nothing, so it takes neither --out nor --top")
        result = check_explanations(
            inputs,
            run,
            methods=methods,
            member=member,
            seed=seed,
            samples=samples,
            specificity=specificity,
            prevalence=prevalence,
        )
        record, lines, failed = result.to_json(), [result.text()], result.unreadable
    else:
        made = explain_images(
            inputs,
            run,
            out=out or DEFAULT_OUT,
            methods=methods,
            member=member,
            seed=seed,
            samples=samples,
            top=top,
            specificity=specificity,
            prevalence=prevalence,
            on_answer=lambda answer: click.echo(answer_text(answer), err=as_json),
        )
        paths = {"gallery": made.gallery} if made.gallery else made.images[0].files
        lines = [printable(f"{kind:<12} {path}") for kind, path in paths.items()]
        record, failed = made.to_json(), sum(each.answer.failed for each in made.images)
    if as_json:
        print_json(record)
    elif lines:
        click.echo("\n".join(lines))
    if failed:
        raise click.ClickException(f"{counted(failed, 'file')} could not be read.")
