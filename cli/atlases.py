"""The `registra atlas` commands."""

import click


@click.group()
def atlas() -> None:
    """List, download or import atlases, and train their models."""


@atlas.command("list")
def list_atlases() -> None:
    """List the atlases that open by name."""
    from ..core.io.atlases import installed_atlases

    installed = installed_atlases()
    for each in installed:
        click.echo(f"{each.name}\t{each.version}\t{each.stage or 'stage unknown'}\t{each.path}")
    if not installed:
        click.echo("No atlas is installed. `registra atlas download` or `import` adds one.")
