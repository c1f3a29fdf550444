"""Times wick beside PyTorch on the same GPU, each with its default settings, and prints a Markdown table."""

import argparse
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Timing:
    seconds: float
    nbytes: int


def measure(*command: str | Path) -> dict[str, Timing]:
    """What a program times. It says on stderr why a row is missing."""
    timings = {}
    for line in subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout.splitlines():
        name, *fields = line.split("\t")
        if len(fields) == 2:
            timings[name] = Timing(float(fields[0]), int(fields[1]))
        else:
            print(f"{name}: {' '.join(fields) or 'crashed'}", file=sys.stderr)
    return timings


def build_on_libtorch(program: Path) -> None:
    import torch

    root = Path(torch.__file__).parent
    includes = [root / "include", root / "include/torch/csrc/api/include", HERE.parent.parent / "examples/resnet"]
    flags = ["-std=c++20", "-O1", "-w", *(f"-I{path}" for path in includes), f"-L{root}/lib", f"-Wl,-rpath,{root}/lib"]
    libraries = ["-Wl,--no-as-needed", "-ltorch", "-ltorch_cpu", "-ltorch_cuda", "-lc10"]
    subprocess.run(["c++", *flags, HERE / "driver.cpp", *libraries, "-o", program], check=True)


def print_table(ours: dict[str, Timing], peers: dict[str, dict[str, Timing]]) -> None:
    copies = [timings["large copy"].seconds for timings in (ours, *peers.values()) if "large copy" in timings]
    bandwidth = ours["large copy"].nbytes / min(copies)
    print(f"The fastest copy moves {bandwidth / 1e12:.2f} TB/s. Times are microseconds a call.\n")
    columns = ["row", "wick", "share of copy bandwidth", *(text for name in peers for text in (name, "ratio"))]
    lines = [columns, ["---"] * len(columns)]
    for name, timing in ours.items():
        share = f"{timing.nbytes / timing.seconds / bandwidth:.0%}" if timing.nbytes else ""
        lines.append([name, f"{timing.seconds * 1e6:.2f}", share])
        for timings in peers.values():
            peer = timings.get(name)
            lines[-1] += [f"{peer.seconds * 1e6:.2f}", f"{peer.seconds / timing.seconds:.2f}"] if peer else ["", ""]
    for line in lines:
        print(f"| {' | '.join(line)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, or a bundle made by tools/gpu/bundle.py")
    parser.add_argument("--rows", default=".", help="a regular expression for the rows' names")
    parser.add_argument("--libtorch", action="store_true", help="also time the C++ driver on PyTorch's own LibTorch")
    parser.add_argument("--build-only", action="store_true", help="with --libtorch: build that driver, time nothing")
    options = parser.parse_args()
    folder, rows = options.build.absolute() / "bench/cuda", f"{options.rows}|^large copy$"
    on_libtorch = folder / "libtorch_driver"
    if options.libtorch and (
        not on_libtorch.exists() or on_libtorch.stat().st_mtime < (HERE / "driver.cpp").stat().st_mtime
    ):
        build_on_libtorch(on_libtorch)
    if options.build_only:
        return 0
    ours = measure(folder / "cuda_driver", rows)
    if "large copy" not in ours:
        return 1
    peers = {"PyTorch": measure(sys.executable, HERE / "pytorch_rows.py", rows)}
    if options.libtorch:
        peers["LibTorch"] = measure(on_libtorch, rows)
    print_table(ours, peers)
    return 0


if __name__ == "__main__":
    sys.exit(main())
