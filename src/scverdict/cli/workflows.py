"""`scverdict workflows`."""

import click


@click.command("workflows")
def command() -> None:
    """List the workflows, their steps, and what each needs."""
    from scverdict.catalog.table import markdown_table

    click.echo(markdown_table())
