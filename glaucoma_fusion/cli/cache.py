import click


@click.group("cache")
def command() -> None:
    """Show or clear the cache of crops and activations."""


@command.command()
def show() -> None:
    """Print the cache's folder, size and limit."""
    from glaucoma_fusion.system.cache import cache_folder, cache_size, limit_bytes

    click.echo(f"{cache_folder()}: {cache_size() / 1e9:.2f} of {limit_bytes() / 1e9:g} GB")


@command.command()
def clear() -> None:
    """Remove everything in it. No run is harmed."""
    from glaucoma_fusion.system.cache import clear_cache

    click.echo(f"Removed {clear_cache() / 1e9:.2f} GB")
