"""Where downloads and builds are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    root = os.environ.get("TCBENCH_CACHE") or platformdirs.user_cache_dir("tcbench")
    return Path(root).absolute() / name
