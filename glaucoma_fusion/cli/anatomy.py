from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from glaucoma_fusion.cli.options import EXISTING, FOLDER, device_option, json_option, print_json, source_options

data_argument = click.argument("data", metavar="DATA...", nargs=-1, required=True, type=EXISTING)
seed_option = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
split_option = click.option("--split", help="Only the rows of this split, such as train or test.")


def _counts(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[int, ...] | None:
    if value is None:
        return None
    if not all(each.strip().isdecimal() for each in value.split(",")):
        raise click.BadParameter("expected whole numbers with commas between them")
    return tuple(int(each) for each in value.split(","))


def _cell(value: object) -> str:
    return "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


@click.group("anatomy")
def command() -> None:
    """Train and score the networks that find and outline the disc."""


@command.command()
@data_argument
@click.option("--out", type=FOLDER, required=True, help="The folder of weights, for `gfuse measure --weights`.")
@click.option("--name", default="segmenter", help="`fundus`, `locator`, or any other for a U-Net segmenter.")
@split_option
@click.option("--hold-out", metavar="SPLIT", help="Leave the rows of this split out, to score on them later.")
@click.option("--unlabelled", type=EXISTING, multiple=True, help="Photographs without masks, for self-training.")
@click.option("--steps", callback=_counts, help="Steps of each round, such as 1300,2200. [default: as shipped]")
@seed_option
@device_option
@source_options("data")
def train(data: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Train the fundus network, the locator or a segmenter.

    DATA is a table with the columns image, disc_mask and cup_mask, or a published set with masks. The fundus network
    also learns from labels, and from photographs that have only those. Run the same command again to resume.
    """
    from glaucoma_fusion.builders.anatomy_training import train_anatomy

    click.echo(train_anatomy(data, out, **options))


@command.command()
@data_argument
@split_option
@click.option("--weights", type=EXISTING, help="A folder from `gfuse anatomy train`, in place of the shipped weights.")
@click.option("--out", type=FOLDER, help="Folder for the agreement with expert_cdr: a plot and the worst cases.")
@source_options("data")
@json_option
def score(data: tuple[Path, ...], split: str | None, weights: Path | None, out: Path | None, as_json: bool) -> None:
    """Score the outlines against masks, and the CDR against graders and diagnoses.

    The graders' vertical CDRs are the column expert_cdr. Photographs that the weights learned from are kept out.
    """
    from glaucoma_fusion.evaluation.anatomy_scores import score_anatomy
    from glaucoma_fusion.system.wording import counted

    scores = asdict(score_anatomy(data, split=split, weights=weights, out=out))
    if as_json:
        print_json(scores)
    else:
        for name, value in scores.items():
            for part, figure in value.items() if isinstance(value, dict) else [(None, value)]:
                if name != "unreadable":  # told on standard error already
                    click.echo(f"{name if part is None else f'{name} {part!r}':<35} {_cell(figure)}")
    if scores["unreadable"]:
        raise click.ClickException(f"{counted(len(scores['unreadable']), 'file')} could not be read.")


@command.command()
@data_argument
@click.option("--steps", type=click.IntRange(min=1), default=300, help="Training steps of every network.")
@seed_option
@source_options("data")
@json_option
def compare(data: tuple[Path, ...], steps: int, seed: int, as_json: bool) -> None:
    """Compare the published methods with a plain U-Net.

    DATA needs masks and a split: each network learns from the other rows and is scored on those marked test.
    """
    from glaucoma_fusion.builders.anatomy_comparison import compare_parts

    rows = [asdict(each) for each in compare_parts(data, steps=steps, seed=seed)]
    if as_json:
        print_json(rows)
        return
    for first, *rest in [list(rows[0]), *(row.values() for row in rows)]:
        click.echo(f"{first:<26}" + "".join(f"{_cell(value):>14}" for value in rest))
