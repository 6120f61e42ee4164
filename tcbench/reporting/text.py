"""How the report writes numbers."""

from tcresnet.evaluation.intervals import Interval


def significant(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{float(f'{value:.3g}'):,.9f}".rstrip("0").rstrip(".")


def compact(value: float) -> str:
    """3_045_120 as 3.05M."""
    value = float(f"{value:.3g}")
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return significant(value / size) + suffix
    return significant(value)


def kilobytes(size: int) -> str:
    return f"{size / 1000:,.1f}"


def span(interval: Interval, sign: str = "") -> str:
    return f"{interval.low:{sign}.2f} to {interval.high:{sign}.2f}"
