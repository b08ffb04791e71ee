from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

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
from glaucoma_fusion.ensemble.registry import ENTRIES
from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.networks.scaling import SCALINGS


def _by_name(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.partition("=")[::2] for value in values]
    if not all(name and choice for name, choice in pairs):
        raise click.BadParameter(f"expected {param.metavar}")
    if len(dict(pairs)) < len(set(pairs)):
        raise click.BadParameter("a name is given twice")
    return dict(pairs)


def _named_option(flag: str, metavar: str, text: str) -> Any:
    return click.option(flag, multiple=True, callback=_by_name, metavar=metavar, help=text)


def network_file_options(command: Any) -> Any:
    """The options that bring the user's own networks."""
    scalings = f"{', '.join(SCALINGS)}, or R,G,B/R,G,B for mean and deviation"
    for option in (
        click.option(
            "--anatomy",
            type=click.Path(exists=True, file_okay=False),
            metavar="DIR",
            help="A folder from `gfuse anatomy train`, in place of the shipped anatomy model.",
        ),
        _named_option(
            "--scaling", "NAME=HOW", f"Of a --backbone's input: {scalings}. [default: its file's, or imagenet]"
        ),
        _named_option("--backbone", "NAME=FILE.onnx", "A frozen feature extractor, as the new member NAME."),
        _named_option("--weights", "NAME=FILE|none", "A safetensors file."),
    ):
        command = option(command)
    return command


def _folders(ctx: click.Context, param: click.Parameter, values: tuple[Path, ...]) -> tuple[str, ...] | None:
    return tuple(map(str, values)) or None


def settings_options(command: Any) -> Any:
    """An option for each field of `Settings` that declares one."""
    for each in reversed([each for each in fields(Settings) if each.metadata]):
        flag, choices = each.name.replace("_", "-"), each.metadata["choices"]
        kind = click.Choice(choices) if choices else (*get_args(each.type), each.type)[0]
        names = f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"
        command = click.option(names, type=kind, default=each.default, help=each.metadata["help"])(command)
    return command


@click.command("train")
@click.argument("data", nargs=-1, required=True, type=EXISTING)
@click.option("--out", required=True, type=FOLDER, metavar="RUN", help="The run folder. The same command resumes it.")
@click.option("--classes", callback=comma_list, metavar="A,B", help="Keep only these labels.")
@click.option("--healthy", metavar="LABEL", help="The healthy label, if its name does not tell.")
@click.option("--as-healthy", callback=comma_list, metavar="A,B", help="Count these labels as healthy.")
@click.option("--models", callback=comma_list, metavar="A,B", help=f"Members, of: {', '.join(ENTRIES)}.")
@network_file_options
@_named_option("--features", "NAME=FILE", "Features by image, in CSV or NPZ, as the new member NAME.")
@click.option(
    "--unlabelled", multiple=True, type=EXISTING, callback=_folders, metavar="FOLDER", help="More images for ssgan."
)
@settings_options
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
    from glaucoma_fusion.training.train_run import estimate_paper, train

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
