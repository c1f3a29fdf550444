"""from_build.py CHECK BUILD SCRATCH: one test of an existing build's install. move_prefix runs before the others."""

import filecmp
import shutil
import subprocess
import sys
from pathlib import Path

import users

SKIPPED = 77

check, build, scratch = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
prefix = scratch / "moved prefix"


def move_prefix():
    shutil.rmtree(scratch, ignore_errors=True)
    users.run("cmake", "--install", build, "--prefix", scratch / "first", stdout=subprocess.DEVNULL)
    (scratch / "first").rename(prefix)
    users.check_self_contained(prefix)
    users.check_licences(prefix)


def files_of(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def archive():
    """It holds the same files as the prefix that the other tests use."""
    users.run("cpack", "--config", build / "CPackConfig.cmake", "-B", scratch / "packed")
    unpacked = users.unpack(next(scratch.glob("packed/wick-*.tar.gz")), scratch / "unpacked")
    assert files_of(unpacked) == files_of(prefix)
    assert filecmp.cmpfiles(unpacked, prefix, files_of(prefix), shallow=False)[1:] == ([], [])


CHECKS = {
    "move_prefix": move_prefix,
    "archive": archive,
    "command": lambda: users.use_command(prefix),
    "exports": lambda: users.check_exports(prefix),
    "find_package_torch": lambda: users.use_find_package_torch(prefix, scratch),
    "find_package_wick": lambda: users.use_find_package_wick(prefix, scratch),
    "pkg_config": lambda: users.use_pkg_config(prefix, scratch) if shutil.which("pkg-config") else sys.exit(SKIPPED),
    "size": lambda: users.check_stripped_size(users.library_folder(prefix) / "libwick.so", scratch, 25),
}
CHECKS[check]()
