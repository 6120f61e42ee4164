"""python -m tests.rig setup, or python -m tests.rig run -- COMMAND..."""

import sys

import click

from android_bench.emulator import install as emulator
from android_bench.errors import DeviceError
from tests.rig import build
from tests.rig.phone import Rig


@click.group()
def main():
    """A real adbd and a real benchmark_model, in a private network namespace."""


@main.command()
def setup():
    """Build and cache the rig and the emulated core, as far as this computer can run them."""
    parts = [
        (build.obstacle(), build.build),
        (emulator.obstacle(), lambda: emulator.install(build.CACHE / emulator.FOLDER_NAME)),
    ]
    for obstacle, make in parts:
        click.echo(f"Left out, so its tests will skip: {obstacle}" if obstacle else f"{make()}")


@main.command(context_settings={"allow_interspersed_args": False})
@click.option("--adb-server", is_flag=True, help="Also start an adb server in the namespace.")
@click.argument("command", nargs=-1, required=True)
def run(adb_server, command):
    """Run COMMAND with the phone at 127.0.0.1:5555 and $TCBENCH_BENCHMARK_BINARY set."""
    if obstacle := build.obstacle():
        raise click.ClickException(obstacle)
    build.build()
    with Rig() as rig:
        if adb_server:
            rig.start_adb_server()
        click.echo(f"The phone is at {rig.address}; TCBENCH_BENCHMARK_BINARY={rig.tool}", err=True)
        sys.exit(rig.start(*command).wait())


if __name__ == "__main__":
    try:
        main()
    except DeviceError as error:
        sys.exit(f"Error: {error}")
