"""`gfuse data`: list, get, check and phantom."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from glaucoma_fusion.cli.options import EXISTING, FOLDER, comma_list, json_option, print_json, source_options
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.wording import counted, printable

if TYPE_CHECKING:
    from glaucoma_fusion.audit.auditing import Audit


@click.group("data")
def command() -> None:
    """Get, check or draw data sets."""


@command.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """Show the published sets that can be given as DATA just as they unpack."""
    from glaucoma_fusion.data.manifests import list_sets

    if as_json:
        fields = ("name", "title", "about", "count", "credit", "terms", "url", "obtain")
        print_json([{field: getattr(each, field) for field in fields} for each in list_sets()])
        return
    click.echo(f"{'name':12}{'images':>6}  {'get':10}about")
    for each in list_sets():
        click.echo(
            f"{each.name:12}{each.count or '':>6}  {'download' if each.url else 'by hand':10}{each.title}: {each.about}"
        )


@command.command()
@click.argument("name")
@click.option("--out", type=FOLDER, help="The folder to make.  [default: ./NAME]")
@click.option("--url", help="A mirror of the set's archive.")
@json_option
def get(name: str, out: Path | None, url: str | None, as_json: bool) -> None:
    """Download, verify and unpack an open set, or tell how to obtain one of the others."""
    from glaucoma_fusion.data.download import get_data

    folder = get_data(name, out, url)
    if as_json:
        print_json({"folder": str(folder)})
    else:
        click.echo(folder)


@command.command()
@click.argument("data", nargs=-1, required=True, type=EXISTING)
@click.option("--classes", callback=comma_list, metavar="A,B", help="The labels to keep.")
@click.option("--healthy", metavar="LABEL", help="The healthy class, if its name does not tell.")
@source_options("data")
@json_option
def check(data: tuple[Path, ...], classes: tuple[str, ...] | None, healthy: str | None, as_json: bool) -> None:
    """Report counts, unreadable files, copies, conflicting labels, patients and shortcuts."""
    from glaucoma_fusion.audit.checking import check_data

    report = check_data(data, classes, healthy)
    if as_json:
        print_json(report.to_json())
    else:
        for heading, text in _summary(report):
            click.echo(f"{heading:12}{printable(text)}")
    for text in (*report.notes, *(f"Warning: {warning}" for warning in report.warnings)):
        note(printable(text))
    if report.unreadable:
        raise GfuseError(f"{counted(len(report.unreadable), 'image')} cannot be used")


def _summary(report: "Audit") -> Iterator[tuple[str, str]]:
    yield "images", f"{len(report.groups):,}"
    yield "classes", ", ".join(f"{name} {count:,}" for name, count in report.classes.items())
    if len(report.sources) > 1:
        yield "sources", ", ".join(f"{name} {count:,}" for name, count in report.sources.items())
    unknown = f"unknown for {counted(report.without_patient, 'image')}"
    yield (
        "patients",
        f"{report.patients:,}" + (f"; {unknown}" if report.without_patient else "") if report.patients else unknown,
    )
    yield "groups", f"{len(set(report.groups)):,}"
    yield "unreadable", f"{len(report.unreadable):,}"
    for image, reason in report.unreadable.items():
        yield "", f"{image}: {reason}"
    exact, conflicts = sum(each.exact for each in report.copies), sum(each.conflicting for each in report.copies)
    yield "copies", f"{exact:,} exact, {len(report.copies) - exact:,} near; {conflicts:,} with conflicting labels"
    for each in report.copies:
        yield "", " = ".join(f"{image} ({label})" for image, label in zip(each.images, each.labels, strict=True))
    aucs = ", ".join(f"{each.cue} {each.auc:.2f}" for each in report.shortcuts)
    yield "shortcuts", f"AUC from {aucs}" if aucs else "not tested: that takes two classes of five patients each"


@command.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--count", default=120, type=click.IntRange(1, 100_000), help="Eyes to draw, two for each patient.")
@click.option("--size", default=512, type=click.IntRange(32, 4096), help="Side of each image, in pixels.")
@click.option("--view", default="field", type=click.Choice(["field", "crop"]), help="The whole field, or the disc.")
@click.option("--seed", default=0, type=click.IntRange(0))
@json_option
def phantom(folder: Path, count: int, size: int, view: str, seed: int, as_json: bool) -> None:
    """Draw synthetic eyes, with labels and masks, into a new folder that can be given as DATA."""
    from glaucoma_fusion.data.phantom import write_phantoms

    table = write_phantoms(folder, count, seed, size=size, whole_field=view == "field")
    if as_json:
        print_json({"folder": str(folder), "table": str(table), "images": count, "synthetic": True})
    else:
        click.echo(f"{counted(count, 'synthetic eye')} in {folder}")
