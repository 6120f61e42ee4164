"""Unpacks Debian packages into a folder, from the system's own mirror. Needs no root."""

import os
import platform
import shutil
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from android_bench.errors import DeviceError

RELEASE = "bookworm"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def is_debian_12() -> bool:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return False
    return (release["ID"], release.get("VERSION_CODENAME")) == ("debian", RELEASE)


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Run one step of a set-up and return what it prints."""
    environment = {**os.environ, "LC_ALL": "C.UTF-8"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise DeviceError(
            f"Set-up failed in `{' '.join(map(str, command)):.120}`:\n"
            f"{done.stderr.strip()[-800:]}\nCheck the network and the free disk space, and retry."
        )
    return done.stdout


def _mirror() -> str:
    fields = "$(RELEASE) $(COMPONENT) $(REPO_URI)"
    listing = run("apt-get", "indextargets", "--no-release-info", "--format", fields)
    sources = [line.split() for line in listing.splitlines()]
    mirrors = [source[2] for source in sources if source[:2] == [RELEASE, "main"]]
    if not mirrors:
        raise DeviceError(f"apt has no source for '{RELEASE} main'. Add one under /etc/apt.")
    # Other vendors name their suites after the release too, but only Debian has its updates.
    return max(mirrors, key=lambda mirror: [f"{RELEASE}-updates", "main", mirror] in sources)


class Archive:
    """An apt of its own, in `folder`, which believes that nothing is installed."""

    def __init__(
        self, folder: Path, suites: Sequence[str], architecture: str, *, source: bool = False
    ) -> None:
        self._folder = folder
        for name in ("lists/partial", "archives/partial", "none"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        (folder / "apt.sources").write_text(
            f"Types: deb{' deb-src' if source else ''}\nURIs: {_mirror()}\n"
            f"Suites: {' '.join(suites)}\nComponents: main\nSigned-By: {_KEYRING}\n"
        )
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures::": architecture,
            "APT::Default-Release": suites[0],
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",  # the _apt user may not write to this folder
            "APT::Update::Error-Mode": "any",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
            "Dir::Cache": folder,
            "Dir::Cache::archives": "archives",
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::preferences": folder / "status",
            "Dir::Etc::preferencesparts": folder / "none",
            "Dir::Etc::sourcelist": folder / "apt.sources",
            "Dir::Etc::sourceparts": folder / "none",
            "Dir::State": folder,
            "Dir::State::status": folder / "status",
        }
        # The system's proxy settings still apply; its hooks, which change the system, do not.
        lines = ["#clear APT::Update;", "#clear APT::Architectures;"]
        lines += [f'{key} "{value}";' for key, value in settings.items()]
        (folder / "apt.conf").write_text("\n".join(lines) + "\n")
        self.apt("apt-get", "update")

    def apt(self, program: str, *arguments: str) -> str:
        """Run apt-get or apt-cache. What it downloads lands in `downloads`."""
        return run(program, "-q", "-c", self._folder / "apt.conf", *arguments, cwd=self.downloads)

    @property
    def downloads(self) -> Path:
        return self._folder / "archives"

    def unpack(self, into: Path, *packages: str, without: Collection[str] = ()) -> None:
        """Unpack packages and all that they depend on."""
        self.apt("apt-get", "install", "--download-only", "--yes", *packages)
        self.extract(into, without)

    def extract(self, into: Path, without: Collection[str] = ()) -> None:
        """Unpack the packages in `downloads`, and delete them."""
        into.mkdir(parents=True, exist_ok=True)
        for package in sorted(self.downloads.glob("*.deb")):
            if package.name.partition("_")[0] not in without:
                run("dpkg-deb", "--extract", package, into)
            package.unlink()
        shutil.rmtree(into / "usr/share", ignore_errors=True)
