import json
from pathlib import Path

import pytest

from tests.rig.fixtures import emulator, no_real_phones, rig  # noqa: F401
from tests.rig.models import write_model

LOGS = Path(__file__).parent / "logs"
CLASSIC_FLAGS = "graph num_threads num_runs warmup_runs min_secs warmup_min_secs max_secs"


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "small.tflite", width=128, outputs=128)


@pytest.fixture(params=["adb-shell", "adb server"])
def serial(request, rig):  # noqa: F811
    """The rig's phone, by each of the two transports."""
    return rig.address if request.param == "adb-shell" else rig.start_adb_server()


@pytest.fixture
def fake_tool(tmp_path):
    """Writes a script that lists `flags`, notes its arguments on the phone, and runs `body`."""

    def write(body="good_log", flags=CLASSIC_FLAGS):
        usage = "\n".join(f"\t--{flag}=0\tstring\toptional\thelp" for flag in flags.split())
        path = tmp_path / "fake_tool"
        path.write_text(
            "#!/system/bin/sh\n"
            f"good_log() {{ echo '{(LOGS / 'local_2.14.1_exact50.log').read_text()}'; }}\n"
            f"if [ $1 = --num_runs=help ]; then echo '{usage}'; exit 1; fi\n"
            f'echo "$@" >>/data/local/tmp/calls\n{body}\n'
        )
        return path

    return write


@pytest.fixture
def timed(rig):  # noqa: F811
    """Runs device-latency beside the rig, expects success, and returns the records."""

    def run(*arguments, device=rig.address):
        done = rig.tcbench("device-latency", *arguments, "--device", device, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def refused(rig):  # noqa: F811
    """Runs device-latency beside the rig, expects a clean failure, and returns its message."""

    def run(*arguments, device=rig.address, status=1, **options):
        done = rig.tcbench("device-latency", *arguments, "--device", device, "--json", **options)
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr

    return run
