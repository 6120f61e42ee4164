"""`tcbench predict`"""

from pathlib import Path

import click

import tcbench
from tcbench.cli.output import Columns, json_option, show
from tcbench.cli.trust import trust_option

_COLUMNS: Columns = {
    "File": lambda record: click.format_filename(record.file),
    "Label": lambda record: record.label,
    "Score": lambda record: f"{record.score:.3f}",
}


@click.command()
@click.argument("model", type=Path)
@click.argument("audio", type=Path, nargs=-1, required=True)
@trust_option
@json_option
def predict(model: Path, audio: tuple[Path, ...], trust: tuple[str, ...], as_json: bool) -> None:
    """Name the word in each short recording.

    MODEL is a .tflite file from `tcbench export`, or a run. For long recordings, use `detect`.
    """
    show(tcbench.predict(model, audio, trust=trust), _COLUMNS, as_json=as_json)
