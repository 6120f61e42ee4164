from collections.abc import Callable
from typing import Any

import click

import tcbench
from tcbench.cli.output import Columns, json_option, show

_COUNTS: Columns = {
    "Class": lambda counts: counts.label,
    "Train": lambda counts: f"{counts.train:,}",
    "Validation": lambda counts: f"{counts.validation:,}",
    "Test": lambda counts: f"{counts.test:,}",
}
_DOWNLOAD: Columns = {
    "Folder": lambda download: download.path,
    "Files": lambda download: f"{download.files:,}",
    "Size (MB)": lambda download: f"{download.bytes / 1e6:,.1f}",
}


def _split_words(ctx: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [word for word in text.split(",") if word.strip()]


def corpus_options(command: Callable[..., None]) -> Callable[..., None]:
    """The options that choose a corpus's classes and splits."""
    options = [
        click.option("--words", callback=_split_words, metavar="A,B", help="The keywords."),
        click.option("--task", metavar="NAME|TOML", help="Words, clip length and class shares."),
        click.option(
            "--split-by", type=click.Choice(["speaker", "recording"]),
            help="What to hold out of a corpus that has no splits.  [default: speaker]",
        ),
        click.option("--split-lists", metavar="DIR", help="Use these train, valid and test lists."),
    ]  # fmt: skip
    for option in reversed(options):
        command = option(command)
    return command


@click.group()
def data() -> None:
    """Download Speech Commands, or check a corpus."""


@data.command()
@click.argument("release", default="v0.02", metavar="[v0.01|v0.02|v0.02-test]")
@click.option("--out", metavar="DIR", help="A new folder.  [default: speech-commands-RELEASE]")
@click.option("--url", metavar="URL", help="Fetch the archive from this mirror.")
@click.option("--sha256", metavar="HEX", help="The checksum, if --url is another archive.")
@json_option
def download(as_json: bool, **options: Any) -> None:
    """Fetch, check and unpack Speech Commands (v0.02 unless named)."""
    caption = "" if options["sha256"] else "Speech Commands: Pete Warden, Google; CC BY 4.0."
    show([tcbench.download_data(**options)], _DOWNLOAD, as_json=as_json, caption=caption)


@data.command()
@click.argument("corpus", metavar="DIR|CSV")
@corpus_options
@json_option
def check(corpus: str, as_json: bool, **options: Any) -> None:
    """Count examples by class and split, and name every doubtful file and speaker.

    Exits with 1 if training would refuse the corpus.
    """
    result = tcbench.check_data(corpus, **options)
    if as_json:
        show([result], {}, as_json=True)
    else:
        summary = (
            f"{result.name}: {result.protocol}. {result.train_clips:,} training, "
            f"{result.validation_clips:,} validation and {result.test_clips:,} test examples; "
            f"{result.noise_recordings:,} noise recordings. Fingerprint {result.fingerprint}."
        )
        lines = ["", summary, *result.notes, *(finding.message for finding in result.findings)]
        show(result.classes, _COUNTS, as_json=False, caption="\n".join(lines))
    if result.obstacle:
        raise tcbench.JobError(result.obstacle)
