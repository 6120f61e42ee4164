from pathlib import Path

import click

from benchmarks.results import measure
from benchmarks.results.page import PAGE, render
from benchmarks.results.stored import Accuracies, Costs, stored_path
from tcresnet.files import write_atomically

PARTS = {part.__name__: part for part in (measure.train, measure.score, measure.costs)}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--data", type=Path, default="speech-commands", show_default=True)
@click.option("--out", type=Path, default="runs/results", show_default=True)
def main(parts: tuple[str, ...], data: Path, out: Path) -> None:
    """Do the PARTS, then write docs/results.md from the results stored beside this file.

    `train` resumes. `score` stores the runs that have finished. Run nothing else during `costs`.
    """
    for name in parts:
        PARTS[name](data, out)
    accuracies, costs = (kind.read_json(stored_path(kind)) for kind in (Accuracies, Costs))
    write_atomically(PAGE, render(accuracies, costs))


if __name__ == "__main__":
    main()
