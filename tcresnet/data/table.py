"""Reads a CSV file of path, label and, optionally, speaker and split."""

import csv
import difflib
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tcresnet.data.listing import (
    MAX_FILES,
    NOISE,
    SPLIT_NAMES,
    Entry,
    Listing,
    Split,
    audio_files,
    reserved_name,
)
from tcresnet.data.task import loose_name, normal_name
from tcresnet.data.text import read_text
from tcresnet.errors import InputError
from tcresnet.settings import suggestion

_HEADINGS = {
    "path": ("path", "filepath", "file", "filename"),
    "label": ("label", "word", "keyword", "class"),
    "speaker": ("speaker", "speakerid"),
    "split": ("split", "set", "subset"),
}
_HEADER_WITHIN_LINES = 20
_NO_SPEAKER = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}


def list_table(path: Path) -> Listing:
    """Paths are relative to the file. A `_background_noise_` folder beside it is used too."""
    folder = path.absolute().parent.resolve()
    entries: dict[str, Entry] = {}
    unsplit_line = None
    for line, cells in _rows(path):
        where = f"{path}, line {line}"
        for column in ("path", "label"):
            if not cells[column]:
                raise InputError(f"{where}: the {column} is empty. Fill it in or remove the row.")
        typed = cells["path"].replace("\\", "/")
        file = os.path.normpath(folder / re.sub("^~/", lambda _: f"{Path.home()}/", typed))
        name = normal_name(file.removeprefix(f"{folder}{os.sep}"))
        speaker = loose_name(cells.get("speaker", ""))
        word = normal_name(" ".join(cells["label"].split()))
        entry = Entry(name, file, word, split=_split(cells.get("split"), where))
        entry.speaker = None if speaker in _NO_SPEAKER else speaker
        if entries.setdefault(name, entry) != entry:
            raise InputError(f"{where}: {typed} is listed earlier with other values. Keep one row.")
        if len(entries) > MAX_FILES:
            raise InputError(f"{path} lists over {MAX_FILES:,} files, the limit.")
        if entry.split is None and reserved_name(entry.word) != NOISE:
            unsplit_line = unsplit_line or line
    if not entries:
        raise InputError(f"{path} has a header and no rows.")
    has_splits = any(entry.split for entry in entries.values())
    if has_splits and unsplit_line:
        raise InputError(f"{path}, line {unsplit_line}: the split is empty. Give all or none.")
    if (folder / NOISE).is_dir():
        for name, file in audio_files(folder / NOISE, may_be_empty=True):
            entries.setdefault(f"{NOISE}/{name}", Entry(f"{NOISE}/{name}", file, NOISE))
    ordered = [entries[name] for name in sorted(entries)]
    return Listing(ordered, "its split column" if has_splits else "")


def _split(cell: str | None, where: str) -> Split | None:
    if cell and cell.lower() not in SPLIT_NAMES:
        raise InputError(f"{where}: unknown split {cell!r}. {suggestion(cell, SPLIT_NAMES)}")
    return SPLIT_NAMES[cell.lower()] if cell else None


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the known columns' cells of each row that holds anything."""
    text = read_text(path)
    try:
        delimiter, header_line, header = _find_header(text, path)
        columns = _columns(header, path)
        reader = csv.reader(
            io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        for row in reader:
            cells = [cell.strip() for cell in row]
            if reader.line_num <= header_line or not any(cells) or row == header:
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"{path}, line {reader.line_num}: {len(cells)} cells under {len(header)} "
                    f"headings. Put quotes around a value that holds {delimiter!r}."
                )
            cells += [""] * len(header)
            yield reader.line_num, {column: cells[index] for column, index in columns.items()}
    except csv.Error as error:
        raise InputError(f"{path} is not a valid CSV file: {error}.") from error


def _find_header(text: str, path: Path) -> tuple[str, int, list[str]]:
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN_LINES), start=1):
        for delimiter in ",;\t|":
            header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            keys = set(map(_key, header))
            if keys.intersection(_HEADINGS["path"]) and keys.intersection(_HEADINGS["label"]):
                return delimiter, number, header
    raise InputError(
        f"{path} has no header with the columns path and label. "
        "Begin it with the line: path,label,speaker,split (the last two are optional)."
    )


def _columns(header: list[str], path: Path) -> dict[str, int]:
    keys = list(map(_key, header))
    columns = {}
    for column, spellings in _HEADINGS.items():
        spelling = next((spelling for spelling in spellings if spelling in keys), None)
        if spelling is None:
            # Passing over a misspelt column would silently change the splits.
            for typo in difflib.get_close_matches(column, keys, n=1, cutoff=0.8):
                heading = header[keys.index(typo)]
                raise InputError(f"{path}: unknown column {heading!r}. Did you mean {column!r}?")
        elif keys.count(spelling) > 1:
            raise InputError(f"{path} has two {column} columns. Keep one.")
        else:
            columns[column] = keys.index(spelling)
    return columns


def _key(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.lower()))
