"""The synthetic corpus that ships inside the package."""

import zipfile
from pathlib import Path

from filelock import FileLock

from tcresnet.files import cache_folder, sha256

DEMO_NAME = "synthetic demo corpus"
DEMO_MARK = "SYNTHETIC.txt"  # a file in the corpus, so that a copy of it is known as well
DEMO_ARCHIVE = Path(__file__).with_name("demo.zip")


def demo_folder() -> Path:
    """The demo corpus as ordinary files in the cache. Missing or damaged ones are restored."""
    version = sha256(DEMO_ARCHIVE)[:12]
    folder = cache_folder("demo") / version
    with FileLock(folder.with_suffix(".lock")), zipfile.ZipFile(DEMO_ARCHIVE) as archive:
        for name in archive.namelist():
            path, content = folder / name, archive.read(name)
            if not path.is_file() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
    return folder
