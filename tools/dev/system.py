"""Where things lie, and how ./dev runs a program or fills a folder."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = Path(os.environ.get("WICK_DEPS") or ROOT / ".deps").absolute()
CORES = len(os.sched_getaffinity(0))

Word = str | Path


class DevError(Exception):
    """A failure that its message explains without a traceback."""


def announce(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)


def run(*command: Word, cwd: Path | None = None) -> None:
    """Runs a set-up or build step. It prints to stderr, which leaves stdout to the program that the user asked for."""
    subprocess.run(command, cwd=cwd, check=True, stdout=sys.stderr)


def output(*command: Word, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def provide(folder: Path, recipe: Iterable[str], fill: Callable[[], None]) -> Path:
    """Returns `folder` as `fill` makes it, starting from empty unless it was completed with this same recipe.

    The stamp is written last, so a run that fails or is killed leaves nothing that the next one trusts. It includes
    the folder's path because environments and build trees hold absolute paths and break when moved.
    """
    stamp = folder / ".recipe"
    wanted = "\n".join([str(folder), *recipe])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == wanted:
            return folder
        announce(f"setting up {os.path.relpath(folder)}")
        stamp.unlink(missing_ok=True)
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir()
        fill()
        stamp.write_text(wanted)
    return folder
