"""Timings grouped by where they were taken. Only those of one group are compared."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from android_bench.record import LatencyRecord
from tcbench.reporting.text import compact, significant

_KINDS = ("phone", "host", "emulated")  # nearest to the question first


@dataclass(frozen=True, eq=False)
class Device:
    timings: Mapping[str, LatencyRecord]  # by the file's SHA-256

    @property
    def _sample(self) -> LatencyRecord:
        return next(iter(self.timings.values()))

    @property
    def emulated(self) -> bool:
        return self._sample.kind == "emulated"

    @property
    def unit(self) -> str:
        return "instructions" if self.emulated else "ms"

    @property
    def axis_title(self) -> str:
        return f"{'Instructions' if self.emulated else 'Milliseconds'} a clip (log scale)"

    @property
    def name(self) -> str:
        record = self._sample
        if self.emulated:
            return f"emulated {record.device}"
        if record.kind == "host":
            name, details = "host", ["not phone time"]
        else:
            name, details = record.product or self._each("device"), [record.core_type or ""]
        details.append("" if record.delegate == "xnnpack" else self._kernels)
        return f"{name} ({', '.join(filter(None, details))})" if any(details) else name

    @property
    def description(self) -> str:
        record = self._sample
        kernels = self._kernels if self._kernels not in self.name else None
        parts = (self.name, record.chip, self._each("system"), self._each("tool"), kernels)
        return ", ".join(filter(None, parts))

    @property
    def _kernels(self) -> str:
        return "built-in kernels" if self._sample.delegate == "none" else self._sample.delegate

    def _each(self, field: str) -> str:
        """Comparable timings can still come from two phones of one make, or two tools."""
        values = {getattr(record, field) for record in self.timings.values()}
        return " and ".join(sorted(values - {None}))

    def cost(self, sha256: str) -> float | None:
        """Of one inference, in this device's unit; None for a file that it did not run."""
        record = self.timings.get(sha256)
        return record.cost / (1 if self.emulated else 1000) if record else None

    def interval(self, sha256: str) -> tuple[float, float] | None:
        """In milliseconds, for a file that was timed over several rounds."""
        interval = self.timings[sha256].interval_us
        return interval and (max(0, interval[0]) / 1000, interval[1] / 1000)

    def write(self, cost: float) -> str:
        return compact(cost) if self.emulated else significant(cost)


def group_by_device(records: Iterable[LatencyRecord]) -> list[Device]:
    """A file that was timed twice under the same conditions keeps its later record."""
    groups: dict[object, dict[str, LatencyRecord]] = {}
    for record in sorted(records, key=lambda record: _KINDS.index(record.kind)):
        groups.setdefault(record.conditions, {})[record.sha256] = record
    return [Device(timings) for timings in groups.values()]
