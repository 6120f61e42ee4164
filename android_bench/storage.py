"""Files on the phone. They are named by content, so no name of the user's reaches its shell."""

from pathlib import Path

from android_bench.errors import DeviceError
from android_bench.options import file_digest
from android_bench.shell import FOLDER, Shell

_KEEP_DAYS = 7


def prepare(shell: Shell) -> None:
    """Make the folder. Asking first matters: a refused push looks like a timeout."""
    status, output = shell.run(
        f"mkdir -p {FOLDER} && touch {FOLDER}/probe.$$ && rm {FOLDER}/probe.$$"
    )
    if status:
        raise DeviceError(
            f"Cannot write to {FOLDER} on {shell.serial}: {output.strip()}. If its storage is "
            "read-only, restart the phone; if it is full, free some space."
        )


def tidy(shell: Shell) -> None:
    """Delete what has not been used lately."""
    shell.run(f"find {FOLDER} -type f -mtime +{_KEEP_DAYS} -delete")


def upload(shell: Shell, local: Path, suffix: str) -> str:
    """The path of a verified copy of `local`, which is pushed only if it is not there already."""
    digest = file_digest(local, "md5")  # older phones have no sha256sum
    remote = f"{FOLDER}/{digest}{suffix}"

    def is_there() -> bool:
        check = f"chmod 755 {remote} && touch {remote} && md5sum {remote}"
        return shell.run(check).output.startswith(digest)

    if not is_there():
        _require_space(shell, local, remote)
        shell.transport.push(local, remote)
        if not is_there():
            raise DeviceError(f"{local} arrived damaged on {shell.serial}. Try another cable.")
    return remote


def _require_space(shell: Shell, local: Path, remote: str) -> None:
    status, output = shell.run(f"rm -f {remote}; stat -f -c '%a %S' {FOLDER}")
    if status:
        raise DeviceError(f"Cannot read the free space of {shell.serial}: {output.strip()}")
    blocks, block_bytes = map(int, output.split()[-2:])
    needed, free = local.stat().st_size, blocks * block_bytes
    if needed > free:
        raise DeviceError(
            f"The storage of {shell.serial} is full: {local.name} needs {needed / 1e6:.1f} MB, and "
            f"{free / 1e6:.1f} MB are free. Free some space; all of {FOLDER} may be deleted."
        )
