"""What each module in sections/ hands to the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tcbench.reporting.charts import Chart
from tcbench.reporting.tables import Table


@dataclass(frozen=True)
class Section:
    name: str  # its anchor, and its word in the page's menu
    title: str
    intro: str = ""
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()  # also written as CSV, Markdown and LaTeX
    # Without a template of its own, a section shows its charts and then its tables.
    template: str = "plain.j2"
    values: Mapping[str, object] = field(default_factory=dict)  # what else the template needs
