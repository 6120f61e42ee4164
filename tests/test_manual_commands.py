"""The README's commands work in the order given. `make demo` is in test_docs.py."""

import re
import shlex
import tarfile
from pathlib import Path

import soundfile

from tcresnet.data.demo import demo_folder
from tcresnet.files import sha256

README = Path(__file__).parents[1] / "README.md"


def test_its_commands_lead_from_a_download_to_a_prediction(cli, served, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive, url = served
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(demo_folder(), ".")
    soundfile.write("yes.wav", *soundfile.read(demo_folder() / "yes/andy/0.opus"))
    # A mirror of the demo corpus, a short run and this computer stand in for the real ones.
    extra = {
        "data": ["--url", url, "--sha256", sha256(archive)],
        "run": ["--seeds", "1", "--steps", "400", "--workers", "1"],
    }
    blocks = re.findall(r"^```sh\n(.*?)^```", README.read_text(), re.DOTALL | re.MULTILINE)
    outputs = {}
    for line in re.findall(r"tcbench (.*)", "".join(blocks)):
        command, *words = shlex.split(line.replace("SERIAL", "host"), comments=True)
        result = cli(command, *words, *extra.get(command, []), input=Path("yes.wav").read_bytes())
        assert result.exit_code == 0, f"{line}\n{result.output}"
        outputs[command] = result.stdout.split()
    assert "yes" in outputs["detect"]
    assert "yes" in outputs["predict"]
    assert Path("runs/report.html").is_file()
