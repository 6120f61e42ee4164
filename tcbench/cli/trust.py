"""The option of every command that opens a run or a file which may be someone else's."""

import click

trust_option = click.option(
    "--trust",
    metavar="NAME",
    multiple=True,
    help="Allow a module of custom layers, or a pretrained network. May be repeated.",
)
