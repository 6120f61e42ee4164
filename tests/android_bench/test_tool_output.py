from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from android_bench.errors import DeviceError
from android_bench.tool_output import (
    parse_flags,
    parse_operators,
    parse_peak_memory_mb,
    parse_timing,
)

LOGS = Path(__file__).parent / "logs"
# Each log's (runs, mean in microseconds), or a part of its error.
LOCAL = {
    "default_min_secs": (7349, 135.542),
    "dry_run": "no runs",
    "exact50": (50, 136.12),
    "fail_bad_value": "Failed to parse flag 'num_runs'",
    "fail_junk": "not a valid Flatbuffer",
    "fail_missing": "Could not open",
    "fail_no_graph": "specify the name",
    "int8": (50, 135.26),
    "max_secs_cut": (10, 237.2),
    "one_run": (1, 136),
    "op_profile": (50, 141.62),
    "peak_memory": (50, 136.06),
    "unknown_flag": (50, 137.24),
}
PUBLIC = {
    "01_2019_android_no_stats": (15, 66767.6),
    "02_2019_tcresnet_wrapper": (50, 5701.96),
    "03_readme_op_profile": (None, 79760.9),
    "04_2020_android": (50, 33209.4),
    "05_2022_logcat": (75, 12167.6),
    "07_percentiles_xnnpack": (50, 899641),
    "08_litert_next_block": (10, 7430200),
}


def local(name):
    return (LOGS / f"local_2.14.1_{name}.log").read_text()


def check(log, expected):
    if isinstance(expected, str):
        with pytest.raises(DeviceError, match=expected):
            parse_timing(log)
    else:
        timing = parse_timing(log)
        assert (timing.runs, timing.mean_us) == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("path", sorted(LOGS.iterdir()), ids=lambda path: path.stem)
def test_logs_of_the_rigs_tool(path, newline):
    check(path.read_text().replace("\n", newline), LOCAL[path.stem.removeprefix("local_2.14.1_")])


@pytest.mark.real_data
def test_public_logs_from_2019_to_now(real_data):
    logs = {path.stem: path.read_text() for path in real_data.glob("benchmark-logs/0*")}
    assert logs.keys() == PUBLIC.keys()
    for name, expected in PUBLIC.items():
        check(logs[name], expected)
    operators = parse_operators(logs["03_readme_op_profile"])
    assert (len(operators), operators[0].type, operators[0].mean_us) == (31, "CONV_2D", 4269)


def test_the_warm_up_is_not_the_measurement():
    warm_up = "Running benchmark\ncount=50 first=950 curr=880 min=870 max=950 avg=900 std=9\n"
    measured = "Running benchmark\ncount=50 first=310 curr=300 min=290 max=310 avg=300 std=4\n"
    check(warm_up + measured, (50, 300))
    check(warm_up + "Running benchmark\nSegmentation fault", "no timing: .*Segmentation fault")


def test_statistics_of_a_failed_run_are_refused():
    check(local("exact50") + "ERROR: Benchmarking failed.\n", "failed")


def test_an_error_about_an_unused_accelerator_is_no_failure():
    check("ERROR: NPU accelerator could not be loaded\n" + local("exact50"), (50, 136.12))


def test_litert_microseconds_are_preferred_to_its_rounded_milliseconds():
    summary = "INFO: [model.h:100] Inference (avg):      0.14 ms (50 runs)\n"
    check(summary, (50, 140))
    check(local("exact50") + summary, (50, 136.12))
    check(summary.replace("0.14", "0.00"), "too fast")


def test_operators_are_those_of_inference_and_each_comes_once():
    operators = parse_operators(local("op_profile"))
    assert [operator.type for operator in operators].count("CONV_2D") == 10
    assert (len(operators), operators[0].mean_us, operators[-1].type) == (16, 16, "SOFTMAX")
    with pytest.raises(DeviceError, match="no operator times"):
        parse_operators(local("exact50"))


def test_peak_memory():
    assert parse_peak_memory_mb(local("peak_memory")) == 10.3984
    assert parse_peak_memory_mb("INFO: [model.h:1] Peak memory:          12.50 MB") == 12.5
    with pytest.raises(DeviceError, match="no peak memory"):
        parse_peak_memory_mb("Peak memory usage not available. (peak_mem_mb <= 0)")


def test_flags():
    flags = parse_flags(local("fail_bad_value"))
    assert {"num_runs", "warmup_min_secs", "enable_op_profiling"} <= flags
    assert "use_xnnpack" not in flags


durations = st.lists(st.integers(1, 50_000_000), min_size=1, max_size=5)
SUMMARIES = [
    "Average inference timings in us: Warmup: {warm:g}, Init: 9933, no stats: {mean:g}",
    "Average inference timings in us: Warmup: {warm:g}, Init: 9933, Inference: {mean:g}",
    "Inference timings in us: Init: 8, First inference: 7, Warmup (avg): {warm:g}, "
    "Inference (avg): {mean:g}",
    "Inference (avg):      {ms:.2f} ms ({runs} runs)",
]


def statistics_line(values, percentiles):
    """As TensorFlow's Stat::OutputToStream writes it. %g is C++'s default for a double."""
    if len(set(values)) == 1:
        line = f"count={len(values)} curr={values[0]}{'(all same)' if values[1:] else ''}"
    else:
        line = (
            f"count={len(values)} first={values[0]} curr={values[-1]} min={min(values)} "
            f"max={max(values)} avg={sum(values) / len(values):g} std=3"
        )
    return line + (" p5=1 median=2 p95=3" if percentiles else "")


@st.composite
def logs(draw):
    warm_up, measured = draw(durations), draw(durations) * draw(st.integers(1, 30))
    mean, percentiles = sum(measured) / len(measured), draw(st.booleans())
    summary = draw(st.sampled_from(SUMMARIES))
    lines = [
        "Running benchmark for at least 10 iterations",
        statistics_line(warm_up, percentiles),
        "Running benchmark for at least 50 iterations",
        statistics_line(measured, percentiles),
        summary.format(warm=warm_up[0], mean=mean, ms=mean / 1000, runs=len(measured)),
    ]
    if draw(st.booleans()):
        lines += ["Timings (microseconds): count=7 curr=49(all same)", "Memory (bytes): count=0"]
    prefix = draw(st.sampled_from(["", "INFO: ", "05-30 15:16:44.857  3380  3380 I tflite  : "]))
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    return [prefix + line + newline for line in lines], len(measured), mean


@settings(max_examples=300)
@given(logs())
def test_any_form_gives_the_measured_mean(case):
    lines, runs, mean = case
    timing = parse_timing("".join(lines))
    assert (timing.runs, timing.mean_us) == (runs, pytest.approx(mean, rel=1e-5))


@given(logs(), st.integers(0, 3))
def test_a_log_that_ends_before_the_measurement_is_an_error(case, kept):
    with pytest.raises(DeviceError):
        parse_timing("".join(case[0][:kept]))


@given(st.lists(st.sampled_from([*"0123456789.e+- \n", "count=", " avg=", " curr=", " first="])))
def test_noise_gives_a_positive_time_or_a_clear_error(pieces):
    try:
        assert parse_timing("".join(pieces)).mean_us > 0
    except DeviceError:
        return
