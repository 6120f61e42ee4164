from typing import Any

import click

import tcbench
from tcbench.cli.device_latency import CAVEATS, binary_option
from tcbench.cli.output import Columns
from tcbench.cli.train import ACCURACY_COLUMNS, show_summaries, training_options

COLUMNS: Columns = {
    **ACCURACY_COLUMNS,
    "Latency (ms)": lambda row: row.mean_us and f"{row.mean_us / 1000:.3f}",
    "Instructions": lambda row: row.instructions and f"{row.instructions:,}",
    "FLOPs": lambda row: f"{row.flops:,}",
    "Parameters": lambda row: f"{row.params:,}",
}


@click.command()
@click.option("--data", metavar="DIR", help="A corpus.  [default: a short synthetic demo]")
@click.option("--seeds", type=int, help="Independent runs of each model.  [default: 15; demo: 2]")
@click.option(
    "--device", default="host", show_default=True, help="A serial, HOST:PORT, host or cortex-a53."
)
@binary_option
@training_options
def run(as_json: bool, **options: Any) -> None:
    """Train, profile, export, time and report: the main job."""
    rows = tcbench.run(**options)
    first = rows[0]
    core = "" if first.core is None else f", core {first.core}"
    method = f"the mean of {first.runs} runs" if first.mean_us else "one inference"
    note = (
        f"Latency is {method} on {first.device}{core}.{CAVEATS.get(first.kind, '')}\n"
        f"Report: {first.report}"
    )
    show_summaries(rows, COLUMNS, as_json=as_json, note=note)
