from pathlib import Path

import click

import tcbench
from tcbench.cli.output import Columns, json_option, show

CHOICE_COLUMNS: Columns = {
    "Question": lambda choice: choice.question,
    "Corpus": lambda choice: choice.corpus,
    "Model": lambda choice: choice.model or "none",
    "Test %": lambda choice: choice.model and f"{choice.accuracy:.2f}",
    "File": lambda choice: choice.variant,
    "kB": lambda choice: choice.bytes and f"{choice.bytes / 1000:,.1f}",
    "File's test %": lambda choice: choice.file_accuracy and f"{choice.file_accuracy:.2f}",
}


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="[default: DIR]")
@click.option("--max-ms", type=float, help="Name the best model this fast on a phone or the host.")
@click.option("--max-instructions", type=int, help="The same, on an emulated core.")
@click.option("--max-kb", type=float, help="Name the best model whose file is this small.")
@json_option
def report(
    folder: Path,
    out: Path | None,
    max_ms: float | None,
    max_instructions: int | None,
    max_kb: float | None,
    as_json: bool,
) -> None:
    """Write one HTML page and its tables for the runs in DIR.

    Models are chosen by validation accuracy, within all the limits given.
    """
    written = tcbench.report(
        folder, out=out, max_ms=max_ms, max_instructions=max_instructions, max_kb=max_kb
    )
    notes = [f"{choice.question}: {choice.note}" for choice in written.choices if choice.note]
    if any(model.synthetic for model in written.models):
        notes.append("Accuracy on synthetic audio says nothing about real speech.")
    caption = "\n".join([*notes, f"Report: {written.page}"])
    show(
        [written] if as_json else written.choices, CHOICE_COLUMNS, as_json=as_json, caption=caption
    )
