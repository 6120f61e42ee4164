import pytest

from android_bench.cpus import choose_core, find_clusters
from android_bench.errors import DeviceError, RequestError

LITTLE_CORES = {
    "pixel1": (0, 1),
    "pixel2xl": (0, 1, 2, 3),
    "tensor-g1": (0, 1, 2, 3),
    "google-tensor-g3": (0, 1, 2, 3),
    "snapdragon-8-gen2": (0, 1, 2),
    "snapdragon-8-gen3": (0, 1),
    "snapdragon-8-elite": (),
}
A55, A76, ORYON = (0x41, 0xD05), (0x41, 0xD0B), (0x51, 0x001)


def clusters(parts=(), capacities=(), khz=(), online=None):
    cpuinfo = "".join(
        f"processor\t: {cpu}\nCPU implementer\t: {maker:#x}\nCPU part\t: {part:#05x}\n\n"
        for cpu, (maker, part) in enumerate(parts)
    )
    files = {"online": online or f"0-{max(len(parts), len(capacities), len(khz)) - 1}"}
    for name, values in {"cpu_capacity": capacities, "cpufreq/cpuinfo_max_freq": khz}.items():
        files |= {f"cpu{cpu}/{name}": str(value) for cpu, value in enumerate(values) if value}
    return find_clusters(cpuinfo, files)


@pytest.mark.real_data
@pytest.mark.parametrize(("phone", "expected"), LITTLE_CORES.items())
def test_real_phones(real_data, phone, expected, caplog):
    found = find_clusters((real_data / "cpuinfo" / f"{phone}.txt").read_text(), {})
    assert tuple(c for each in found if each.size == "little" for c in each.cores) == expected
    assert choose_core(found, "little")[0] in (expected or range(6))
    assert ("no little core" in caplog.text) == (not expected)
    assert choose_core(found, "big")[0] == max(c for each in found for c in each.cores)


@pytest.mark.parametrize(
    ("facts", "little"),
    [
        ({"capacities": [1024, 160, 1024]}, (1,)),
        ({"capacities": [1024, 160], "khz": [1_000_000, 2_000_000]}, (1,)),
        ({"khz": [1_593_600, 1_593_600, 2_150_400, 2_150_400]}, (0, 1)),
        ({"capacities": [1024, 1024], "khz": [2_000_000, 1_000_000]}, (1,)),
        ({"capacities": [None, 160], "khz": [2_000_000, 1_000_000]}, (1,)),
        ({"parts": [A76, A76, A55, A55]}, (2, 3)),
        ({"parts": [A55, A55]}, (0, 1)),
        ({"capacities": [100, 100, 100, 1024], "online": "0,2-3"}, (0, 2)),
    ],
)
def test_capacity_then_frequency_then_part(facts, little):
    core, cluster = choose_core(clusters(**facts), "little")
    assert (core, cluster.cores, cluster.size) == (little[-1], little, "little")


@pytest.mark.parametrize(
    "facts",
    [
        {"parts": [ORYON, ORYON], "capacities": [765, 1024]},
        {"parts": [A55, A76], "capacities": [160, 1024], "online": "1"},
        {"capacities": [1024, 1024]},
    ],
)
def test_the_slowest_core_is_not_called_little(facts, caplog):
    assert choose_core(clusters(**facts), "little")[1].size != "little"
    assert "no little core" in caplog.text


def test_a_core_by_number():
    found = clusters([A55, A55, A76], khz=[1_800_000, 1_800_000, 2_400_000], online="0,2")
    core, cluster = choose_core(found, 0)
    assert (core, str(cluster)) == (0, "little Cortex-A55 1.80 GHz")
    with pytest.raises(RequestError, match=r"no usable core 1. Choose from \[0, 2\]"):
        choose_core(found, 1)


def test_no_cpus():
    with pytest.raises(DeviceError, match="lists no CPU"):
        find_clusters("", {})
