"""The commands that look after the installation."""

import click


@click.group()
def cache() -> None:
    """Show or clear the files that Registra can rebuild."""


@cache.command("list")
def list_cache() -> None:
    """Show where the cache is, and how large."""
    from ..core.base.app_folders import cache_folder, data_folder
    from ..core.base.caches import MAX_CACHE_BYTES, cache_size

    click.echo(f"Cache: {cache_folder()}")
    click.echo(f"It holds {cache_size() >> 20:,} MB, of at most {MAX_CACHE_BYTES >> 20:,} MB.")
    click.echo(f"Atlases, trained models and autosaves are apart, in {data_folder()}")


@cache.command()
def clear() -> None:
    """Empty the cache. Projects, atlases and trained models stay."""
    from ..core.base.caches import clear_caches

    click.echo(f"Freed {clear_caches() >> 20:,} MB.")


@click.command()
@click.option("--remove", is_flag=True, help="Take the launcher away again.")
def launcher(remove: bool) -> None:
    """Add Registra to this user's applications menu."""
    from . import desktop

    if remove:
        click.echo(f"Removed {desktop.remove_launcher()}")
    else:
        click.echo(f"Wrote {desktop.add_launcher()}")
