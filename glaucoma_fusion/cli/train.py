from pathlib import Path
from typing import Any

import click

from glaucoma_fusion.cli.options import (
    EXISTING,
    FOLDER,
    cluster_option,
    comma_list,
    device_option,
    json_option,
    print_json,
    source_options,
)
from glaucoma_fusion.training.settings import CHOICES, MEMBERS, Settings


def _weights(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.partition("=")[::2] for value in values]
    if not all(name and choice for name, choice in pairs):
        raise click.BadParameter("expected NAME=FILE or NAME=none")
    return dict(pairs)


def _folders(ctx: click.Context, param: click.Parameter, values: tuple[Path, ...]) -> tuple[str, ...] | None:
    return tuple(map(str, values)) or None


def _choice(name: str, text: str) -> Any:
    return click.option(f"--{name}", type=click.Choice(CHOICES[name]), default=getattr(Settings, name), help=text)


@click.command("train")
@click.argument("data", nargs=-1, required=True, type=EXISTING)
@click.option("--out", required=True, type=FOLDER, metavar="RUN", help="The run folder. The same command resumes it.")
@_choice("task", "The labels as they are, glaucoma or not, or normal, early and advanced.")
@click.option("--classes", callback=comma_list, metavar="A,B", help="Keep only these labels.")
@click.option("--healthy", metavar="LABEL", help="The healthy label, if its name does not tell.")
@click.option("--as-healthy", callback=comma_list, metavar="A,B", help="Count these labels as healthy.")
@click.option("--models", callback=comma_list, metavar="A,B", help=f"Members, of: {', '.join(MEMBERS)}.")
@_choice("recipe", "Fit a head only, also tune the last block, or tune every layer as published.")
@click.option("--folds", type=int, default=Settings.folds)
@_choice("split", "Cross-validate, use the data's own split, or leave one source out at a time.")
@click.option("--seed", type=int, default=Settings.seed)
@click.option("--weights", multiple=True, callback=_weights, metavar="NAME=FILE|none", help="A safetensors file.")
@_choice("rule", "How the members are fused.")
@_choice("view", "What the networks see; auto goes by the classes.")
@click.option("--cdr-weight", default=Settings.cdr_weight, help="How far networks learn the measured CDR too.")
@click.option("--epochs", type=int, help="[default: the recipe's]")
@click.option("--batch-size", type=int, help="[default: the recipe's]")
@click.option("--learning-rate", type=float, help="[default: the recipe's]")
@_choice("optimizer", "For tuned, paper, and networks that learn from scratch.")
@_choice("activation", "For cnn3 and cnn6.")
@_choice("augmentation", "For networks that train every layer; auto is mild.")
@click.option("--labelled-share", default=Settings.labelled_share, help="Keep this share of the training labels.")
@click.option(
    "--unlabelled", multiple=True, type=EXISTING, callback=_folders, metavar="FOLDER", help="More images for ssgan."
)
@click.option("--gan/--no-gan", default=Settings.gan, help="With --no-gan, ssgan learns from the labels alone.")
@_choice("search", "How dbn is tuned: by gravitational search, or by back-propagation.")
@click.option("--estimate", is_flag=True, help="Train nothing; print the hours that the paper recipe would take.")
@device_option
@cluster_option
@source_options("data")
@json_option
def command(
    data: tuple[Path, ...], out: Path, estimate: bool, device: str, cluster: str | None, as_json: bool, **choices: Any
) -> None:
    """Cross-validate and fuse an ensemble.

    DATA is a folder with a sub-folder per class, a table with the columns image and label, or a published set.
    """
    settings = Settings(**choices)
    from glaucoma_fusion.report.terminal import results_text
    from glaucoma_fusion.training.fitting import estimate_paper, train

    if estimate:
        hours = {name: seconds / 3600 for name, seconds in estimate_paper(data, settings, device=device).items()}
        if as_json:
            print_json({"hours": hours})
        else:
            click.echo(
                "\n".join(f"{name:<28}{value:8.2f} h" for name, value in [*hours.items(), ("all", sum(hours.values()))])
            )
        return
    metrics = train(data, out, settings, device=device, cluster=cluster)
    if as_json:
        print_json(metrics)
    else:
        click.echo(f"{results_text(metrics)}\n\nReport: {out / 'report.html'}")
