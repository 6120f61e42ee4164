"""Reads anyone's table of accuracies: model, condition, test_set, accuracy."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from tcresnet.data.spreadsheet import read_rows
from tcresnet.data.task import loose_name
from tcresnet.errors import InputError
from tcresnet.robustness.metrics import Accuracies
from tcresnet.settings import suggestion

MAX_ROWS = 1_000_000
_NAMES = {"model": ("model",), "condition": ("condition",), "test_set": ("testset",)}
_ACCURACY = {"accuracy": ("accuracy", "accuracypercent", "acc")}
_NUMBER = re.compile(r"\+?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?) ?(%)?")
_BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "none", "null"}
_SUMMARY = re.compile(r"mean|average|avg|median|total|overall|sd|std ?(dev)?|standard deviation")


class _Cell(NamedTuple):
    line: int
    value: Decimal  # exact, so that 97.3% and 0.973 give a gap of exactly zero
    has_percent_sign: bool


def read_accuracies(path: Path) -> Accuracies:
    """Fractions, whether the file has them or percentages. Seeds, if named, are averaged."""
    spellings: dict[tuple[str, str], str] = {}
    cells: defaultdict[tuple[str, ...], dict[str, _Cell]] = defaultdict(dict)
    rows = read_rows(path, _NAMES | _ACCURACY, {"seed": ("seed",)})
    for count, (line, row) in enumerate(rows, start=1):
        where = f"{path}, line {line}"
        if count > MAX_ROWS:
            raise InputError(f"{path} has over {MAX_ROWS:,} rows, the limit.")
        if not (cell := _cell(row["accuracy"], line, where)):
            continue
        if empty := [column for column in _NAMES if not row[column]]:
            raise InputError(f"{where}: the {empty[0]} is empty. Fill it in or remove the row.")
        for column in ("model", "seed"):
            if _SUMMARY.fullmatch(loose_name(row.get(column, ""))):
                raise InputError(f"{where}: {row[column]!r} would count as a {column}. Remove it.")
        key = tuple(
            spellings.setdefault((column, loose_name(row[column])), " ".join(row[column].split()))
            for column in _NAMES
        )
        earlier = cells[key].setdefault(row.get("seed", ""), cell)
        if earlier.value != cell.value:
            raise InputError(
                f"{where}: line {earlier.line} already gives {' / '.join(key)}. Keep one, add "
                "a seed column to have them averaged, or put what sets them apart in their names."
            )
    if not cells:
        raise InputError(f"{path} has a header and no accuracies.")
    _refuse_unequal_seeds(cells, path)
    unit = _unit([cell for seeds in cells.values() for cell in seeds.values()], path)
    return {
        (model, condition, test_set): float(
            sum(cell.value / (100 if cell.has_percent_sign else unit) for cell in seeds.values())
            / len(seeds)
        )
        for (model, condition, test_set), seeds in cells.items()
    }


def find_name(typed: str, names: Iterable[str], option: str) -> str:
    """The table's own spelling of a condition or a test set."""
    spelled = {loose_name(name): name for name in names}
    if loose_name(typed) not in spelled:
        raise InputError(
            f"{option}: the table has no {typed!r}. {suggestion(typed, spelled.values())}"
        )
    return spelled[loose_name(typed)]


def _cell(text: str, line: int, where: str) -> _Cell | None:
    plain = unicodedata.normalize("NFKC", text).lower().removeprefix("'")
    if plain in _BLANKS:
        return None
    match = _NUMBER.fullmatch(plain)
    if not match or (value := Decimal(match[1].replace(",", "."))) > 100:
        raise InputError(f"{where}: {text!r:.80} is no accuracy. Write it as 0.973, 97.3 or 97.3%.")
    return _Cell(line, value, bool(match[2]))


def _refuse_unequal_seeds(cells: Mapping[tuple[str, ...], Mapping[str, _Cell]], path: Path) -> None:
    """A gap between the means of different seeds would hold their difference too."""
    first_sets: dict[tuple[str, str], str] = {}
    for (model, condition, test_set), seeds in cells.items():
        first = first_sets.setdefault((model, condition), test_set)
        if odd := seeds.keys() ^ cells[model, condition, first].keys():
            has, lacks = (test_set, first) if min(odd) in seeds else (first, test_set)
            raise InputError(
                f"{path}: seed {min(odd)!r} of {model} / {condition} has an accuracy on {has} but "
                f"none on {lacks}. Fill it in, or remove that seed's rows."
            )


def _unit(cells: list[_Cell], path: Path) -> int:
    """What full accuracy is in the cells that have no percent sign."""
    bare = [cell for cell in cells if not cell.has_percent_sign]
    large = next((cell for cell in bare if cell.value > 1), None)
    small = next((cell for cell in bare if 0 < cell.value <= 1), None)
    if large and small:
        raise InputError(
            f"{path} mixes percentages ({large.value} on line {large.line}) with fractions "
            f"({small.value} on line {small.line}). Use one, or put % after each percentage."
        )
    return 100 if large else 1
