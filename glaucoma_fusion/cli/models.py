from dataclasses import asdict

import click

from glaucoma_fusion.cli.options import json_option, print_json


@click.command("models")
@json_option
def command(as_json: bool) -> None:
    """List the members that --models takes.

    Parameters are counted without the last layer. The licence is that of the pretrained weights.
    """
    from glaucoma_fusion.ensemble.catalogue import list_models

    if as_json:
        print_json([asdict(each) for each in list_models()])
        return
    line = "{:21}{:17}{:>10}  {:34}{}".format
    click.echo(line("name", "input", "parameters", "pretrained weights", "licence"))
    for each in list_models():
        shown = f"{each.size} {each.input}", f"{each.parameters:,}", each.weights or "none", each.licence or ""
        click.echo(line(each.name, *shown).rstrip())
