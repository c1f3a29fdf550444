"""Gathers the built tests and the CUDA benchmark in one folder, to run on a GPU machine that has no build tree."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ("tests/*_test", "tests/cuda/cuda_*_test", "tests/cuda/cuda_user_kernel", "bench/cuda/cuda_driver")
SOURCES = ("bench/cuda/compare.py", "bench/cuda/pytorch_rows.py", "bench/cuda/driver.cpp", "examples/resnet/resnet.h")


def own_libraries(programs: list[Path]) -> set[Path]:
    """What the programs link, apart from the system's libraries."""
    listing = subprocess.run(["ldd", *programs], stdout=subprocess.PIPE, text=True, check=True).stdout
    return {Path(path) for path in re.findall(r"=> (/.*) \(0x", listing) if not re.match(r"(/usr)?/lib(64)?/", path)}


def place(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="On the GPU machine, start BUNDLE/run.sh.")
    parser.add_argument("build", type=Path, help="a build folder; programs that are not built are left out")
    parser.add_argument("bundle", type=Path, help="a new folder, or an earlier bundle to replace")
    parser.add_argument("--library", type=Path, action="append", default=[], help="one that is opened at run time")
    options = parser.parse_args()
    build, bundle = options.build.absolute(), options.bundle
    programs = [program for pattern in PROGRAMS for program in sorted(build.glob(pattern))]
    if not programs:
        parser.error(f"{build} holds no built test or benchmark")
    if bundle.exists():
        if not (bundle / "run.sh").is_file():
            parser.error(f"{bundle} exists and is not a bundle")
        shutil.rmtree(bundle)

    place(ROOT / "tools/gpu/run.sh", bundle / "run.sh")
    for name in SOURCES:
        place(ROOT / name, bundle / name)
    binaries = [place(program, bundle / program.relative_to(build)) for program in programs]
    binaries += [place(path, bundle / "lib" / path.name) for path in own_libraries(programs) | set(options.library)]
    subprocess.run(["strip", *binaries], check=True)
    print(f"{bundle}: {len(programs)} programs, {sum(path.stat().st_size for path in binaries) / 2**20:.1f} MiB")
    return 0


if __name__ == "__main__":
    sys.exit(main())
