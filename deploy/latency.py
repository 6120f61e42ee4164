"""Latency records on disk."""

from pathlib import Path

from pydantic import TypeAdapter

from android_bench.record import LatencyRecord

LATENCY_FILE = "latency.json"


def read_latencies(path: Path) -> list[LatencyRecord]:
    return TypeAdapter(list[LatencyRecord]).validate_json(path.read_bytes())
