"""Tables, and their CSV, Markdown and LaTeX forms, in which users' names stay text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

Row: TypeAlias = Mapping[str, str | None]
Record: TypeAlias = Mapping[str, str | float | bool | None]

_LATEX_ROWS = 35  # in one float: LaTeX lets a longer one run off the page
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "≥": r"$\geq$",
        # At the start of a row, these two would be read as arguments of the `\\` before them.
        "[": "{[}",
        "*": "{*}",
    }
)


@dataclass(frozen=True)
class Table:
    name: str  # its files' stem
    caption: str
    rows: Sequence[Row]  # for people: rounded text under each heading
    records: Sequence[Record]  # for programs: unrounded, one value a key

    @cached_property
    def headings(self) -> list[str]:
        """The columns that have something in them."""
        headings = dict.fromkeys(heading for row in self.rows for heading in row)
        return [heading for heading in headings if any(row.get(heading) for row in self.rows)]

    @cached_property
    def cells(self) -> list[list[str]]:
        return [[row.get(heading) or "-" for heading in self.headings] for row in self.rows]

    @cached_property
    def numeric(self) -> list[bool]:
        return [
            all(re.fullmatch(r"-|(≥ |[+-])?\d[\d.,±+ kMGtof-]*", cell) for cell in column)
            for column in zip(*self.cells, strict=True)
        ]


def to_csv(records: Sequence[Record]) -> str:
    text = io.StringIO()
    keys = dict.fromkeys(key for record in records for key in record)
    writer = csv.DictWriter(text, list(keys))
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in record.items()} for record in records)
    # Excel needs a byte-order mark to read other scripts; plain files are spared it.
    return ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue()


def to_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_<>\[\]|&$~#]", r"\\\g<0>", _one_line(text))

    rule = ["---:" if numeric else "---" for numeric in table.numeric]
    headings, *cells = ([escape(cell) for cell in row] for row in [table.headings, *table.cells])
    lines = [f"| {' | '.join(row)} |\n" for row in [headings, rule, *cells]]
    return f"{''.join(lines)}\n{escape(table.caption)}\n"


def to_latex(table: Table) -> str:
    def escape(text: str) -> str:
        return _one_line(text).translate(_LATEX)

    headings, *cells = (
        " & ".join(map(escape, row)) + r" \\" for row in [table.headings, *table.cells]
    )
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for start in range(0, len(cells), _LATEX_ROWS):
        lines += [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{'Continued. ' if start else ''}{escape(table.caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", headings, r"\midrule", *cells[start:][:_LATEX_ROWS], r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _inert(value: object) -> object:
    """An apostrophe in front stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def _one_line(text: str) -> str:
    return " ".join(text.split())
