"""The `gfuse` command. Each subcommand is a thin call of a function that `glaucoma_fusion` exports."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from glaucoma_fusion.errors import GfuseError, UsageError

COMMANDS = (
    "train",
    "adapt",
    "fuse",
    "evaluate",
    "compare",
    "predict",
    "triage",
    "explain",
    "measure",
    "report",
    "data",
    "study",
    "models",
    "features",
    "export",
    "anatomy",
    "distil",
    "share",
    "cache",
)


class Commands(click.Group):
    """Finds `command` in the module of each subcommand's name, and turns expected failures into exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def main(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Windows redirects in its own code page, which lacks most letters
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of standard output has left
        except (GfuseError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="glaucoma-fusion")
def main() -> None:
    """Train, fuse and explain glaucoma classifiers on fundus photographs."""
