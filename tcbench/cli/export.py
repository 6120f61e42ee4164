"""`tcbench export`"""

from pathlib import Path
from typing import Any

import click

import tcbench
from tcbench.cli.output import Columns, json_option, show
from tcbench.cli.trust import trust_option


def _percent(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}%"


def _count(value: int | None) -> str | None:
    return None if value is None else f"{value:,}"


_COLUMNS: Columns = {
    "File": lambda record: record.path,
    "Seed": lambda record: record.seed,
    "Bytes": lambda record: _count(record.bytes),
    "Zipped": lambda record: _count(record.compressed_bytes),
    "Model MACs": lambda record: _count(record.model_macs),
    "Front end MACs": lambda record: _count(record.front_end_macs),
    "Accuracy": lambda record: _percent(record.accuracy),
    "Keras": lambda record: _percent(record.keras_accuracy),
    "Agreement": lambda record: _percent(record.agreement),
}


@click.command()
@click.argument("run", type=Path)
@click.option("--out", type=Path, required=True, metavar="FILE", help="The .tflite file to write.")
@click.option(
    "--precision",
    type=click.Choice(["float32", "float16", "int8"]),
    default="float32",
    show_default=True,
    help="int8 is calibrated on the run's training clips.",
)
@click.option(
    "--input",
    type=click.Choice(["features", "waveform"]),
    default="features",
    show_default=True,
    help="With waveform, the file computes its own features.",
)
@click.option("--streaming", is_flag=True, help="80 ms and a state in; for causal models.")
@click.option("--data", type=Path, metavar="DIR", help="The run's corpus, if it has moved.")
@click.option(
    "--negatives",
    type=Path,
    metavar="DIR",
    help="Keyword-free speech to choose the threshold on. [default: the run's own]",
)
@click.option(
    "--false-alarms-per-hour", type=float, metavar="N", help="The threshold's aim. [default: 7]"
)
@trust_option
@json_option
def export(run: Path, out: Path, as_json: bool, **options: Any) -> None:
    """Export a trained run as a .tflite file, checked against Keras and scored.

    RUN is OUT/<model>/seed-NN, or OUT/<model> for its best seed by validation accuracy.
    """
    record = tcbench.export(run, out, **options)
    scored = f"The file itself was scored on {record.test_clips or 0:,} test clips."
    show([record], _COLUMNS, as_json=as_json, caption=scored if record.test_clips else "")
