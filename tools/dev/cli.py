"""Builds, runs and checks wick. Each command first installs what it lacks, under .deps in this checkout."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from dev import aarch64, environments, pins
from dev.build import build, cmake, enable_python, preset_names
from dev.fuzz import fuzz
from dev.lint import lint
from dev.system import CORES, ROOT, DevError, Word, announce, output, run

BUNDLED_PHOTO = ROOT / "examples/resnet/coffee.jpg"
BUNDLED_DIGITS = ROOT / "examples/train/digits"


def show(*command: Word) -> None:
    """Runs the program that the user asked for, on the user's own stdout."""
    subprocess.run(command, check=True)


def download_weights(example: str) -> Path:
    python = environments.python_environment("hub", pins.HUB) / "python"
    return Path(output(python, environments.HERE / "fetch_weights.py", example).rstrip("\n"))


def run_example(example: str, options: argparse.Namespace, *arguments: Word) -> None:
    # An example checks its files too, but only after a first build that takes minutes.
    if options.weights and not options.weights.is_dir():
        raise DevError(f"{options.weights} is not a folder")
    weights = options.weights or download_weights(example)
    program = build(options.preset, example) / "examples" / example / example
    show(program, "--weights", weights.absolute(), "--device", options.device, *arguments)


def run_resnet(options: argparse.Namespace) -> None:
    if not options.image.is_file():
        raise DevError(f"{options.image} is not a file")
    run_example("resnet", options, options.image.absolute())


def run_gpt2(options: argparse.Namespace) -> None:
    flags = [f"--{name}={getattr(options, name)}" for name in ("tokens", "dtype", "temperature", "seed")]
    run_example("gpt2", options, *flags, "--", options.prompt)


def run_train(options: argparse.Namespace) -> None:
    if options.ranks < 1:
        raise DevError("--ranks must be at least 1")
    launcher: list[Word] = [environments.mpi() / "mpirun", "-n", str(options.ranks)] if options.ranks > 1 else []
    names = ("epochs", "checkpoint", "seed", "device")
    flags = [f"--{name}={getattr(options, name)}" for name in names if getattr(options, name) is not None]
    show(*launcher, build(options.preset, "train") / "examples/train/train", BUNDLED_DIGITS, *flags)


def ctest_selection(pattern: str | None) -> list[str]:
    if pattern is None:
        return []
    return ["--label-regex", "^cuda$"] if pattern == "cuda" else ["--tests-regex", pattern]


def run_tests(options: argparse.Namespace) -> None:
    target = "all"
    if options.preset == "threads":
        target, options.filter = "threaded_tests", f"^threads/.*({options.filter or '.'})"
    # The other presets lack ops that the Python tests compare, or need an interpreter built with the sanitizers.
    if options.preset == "release" and (options.filter is None or "python" in options.filter):
        enable_python(options.preset)
    if options.preset == "aarch64":
        os.environ["GTEST_FILTER"] = aarch64.GTEST_FILTER
    elif options.filter is None or "distributed" in options.filter:  # These tests take the mpirun on PATH.
        os.environ["PATH"] = f"{environments.mpi()}{os.pathsep}{os.environ['PATH']}"
    folder = build(options.preset, target)
    flags = ["--output-on-failure", "--no-tests=error", f"--parallel={CORES}", *ctest_selection(options.filter)]
    show(cmake().with_name("ctest"), "--test-dir", folder, *flags)


def run_install_tests(options: argparse.Namespace) -> None:
    script = ROOT / "tests/install/from_clones.py"
    show("env", f"PYTHONPATH={ROOT / 'tools'}", sys.executable, "-B", script, *options.names)


def compare_training(options: argparse.Namespace) -> None:
    """Builds one program against wick and against the LibTorch that the tests use, and runs both."""
    folder = build(options.preset, "train_steps")
    source, peer = ROOT / "bench/train", folder / "bench/libtorch"
    definitions = [
        f"-DCMAKE_PREFIX_PATH={environments.oracle_python().parents[1]}",
        f"-DCMAKE_MAKE_PROGRAM={environments.build_tools() / 'ninja'}",
    ]
    run(cmake(), "-S", source, "-B", peer, "-GNinja", *definitions)
    run(cmake(), "--build", peer)
    programs = [folder / "bench/train/train_steps", peer / "train_steps"]
    show(sys.executable, source / "compare.py", *programs, *options.flags)


def run_with_package(preset: str, script: str, *arguments: Word) -> None:
    """Runs a script that imports both wick, as it is in the build tree, and PyTorch."""
    enable_python(preset)
    package = build(preset, "wick_python") / "python"
    show("env", f"PYTHONPATH={package}", environments.oracle_python(), "-B", ROOT / script, *arguments)


def run_benchmarks(options: argparse.Namespace) -> None:
    if options.filter == "cuda":
        show(sys.executable, ROOT / "bench/cuda/compare.py", build(options.preset, "cuda_driver"), *options.flags)
    elif options.filter == "sweep":
        driver = build(options.preset, "sweep_driver") / "bench/sweep_driver"
        run_with_package(options.preset, "bench/sweep/sweep.py", "--driver", driver, *options.flags)
    elif options.filter == "stress":
        show(build(options.preset, "stress_bench") / "bench/stress_bench", *options.flags)
    elif options.filter == "train":
        compare_training(options)
    else:
        program = build(options.preset, "wick_bench") / "bench/wick_bench"
        show(program, *([options.filter] if options.filter else []), *options.flags)
        if not options.filter:
            compare_training(options)


def run_linters(options: argparse.Namespace) -> None:
    lint(options.paths, options.fix, options.preset)


def install(options: argparse.Namespace) -> None:
    prefix = options.prefix.absolute()
    run(cmake(), "--install", build(options.preset, "wick_cli", "wick"), "--prefix", prefix)
    announce(f"installed; build against it with -DCMAKE_PREFIX_PATH={prefix}")


def package(options: argparse.Namespace) -> None:
    folder = build(options.preset, "wick_cli", "wick")
    run(cmake().with_name("cpack"), cwd=folder)
    print(max(folder.glob("wick-*.tar.gz"), key=os.path.getmtime))


def add_model_options(command: argparse.ArgumentParser, model: str) -> None:
    command.add_argument("--weights", type=Path, metavar="FOLDER", help=f"a local copy of {model}")
    command.add_argument("--device", choices=["cpu", "cuda"], default="cpu")


def with_command_joined(arguments: Sequence[str]) -> list[str]:
    """argparse takes a command as one word, and `run gpt2` is two."""
    words = list(arguments)
    for start in range(len(words)):
        if words[start : start + 2] in (["run", "gpt2"], ["run", "train"], ["test", "installs"]):
            return [*words[:start], " ".join(words[start : start + 2]), *words[start + 2 :]]
    return words


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev", description=__doc__)
    commands = parser.add_subparsers(title="commands", dest="command", required=True)

    command = commands.add_parser("run", help="classify a photo with ResNet-50")
    command.add_argument("image", nargs="?", type=Path, default=BUNDLED_PHOTO, metavar="IMAGE", help="a JPEG or PNG")
    add_model_options(command, "microsoft/resnet-50")
    command.set_defaults(action=run_resnet)

    command = commands.add_parser("run gpt2", help="continue a prompt with GPT-2")
    command.add_argument("prompt", nargs="?", default="", metavar="PROMPT", help="the text to go on from")
    command.add_argument("--tokens", type=int, default=64, metavar="COUNT", help="the most to add (default: 64)")
    command.add_argument("--dtype", choices=["float32", "float16", "bfloat16"], default="float32", help="of weights")
    command.add_argument("--temperature", type=float, default=0, help="0, the default, takes the likeliest token")
    command.add_argument("--seed", type=int, default=0, help="for a temperature above 0")
    add_model_options(command, "openai-community/gpt2")
    command.set_defaults(action=run_gpt2)

    command = commands.add_parser("run train", help="train a small network on handwritten digits")
    command.add_argument("--epochs", type=int, metavar="COUNT", help="the epoch to stop after (default: 8)")
    command.add_argument("--checkpoint", type=Path, metavar="FILE", help="written after each epoch, and resumed from")
    command.add_argument("--ranks", type=int, default=1, metavar="COUNT", help="processes to start with mpirun")
    command.add_argument("--seed", type=int)
    command.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    command.set_defaults(action=run_train)

    command = commands.add_parser("test", help="build and run the tests")
    command.add_argument("filter", nargs="?", metavar="FILTER", help="a regular expression for test names, or 'cuda'")
    command.set_defaults(action=run_tests)

    command = commands.add_parser("test installs", help="try each way of installing the last commit (slow)")
    command.add_argument("names", nargs="*", metavar="NAME", help="prefix, python, fetch_content or static")
    command.set_defaults(action=run_install_tests)

    command = commands.add_parser(
        "bench",
        help="time kernels against the machine's peak, and training against PyTorch",
        epilog="Other flags go to the benchmark: --threads=COUNT, and --seconds=FOR_EACH_ROW.",
    )
    command.add_argument(
        "filter",
        nargs="?",
        metavar="FILTER",
        help="a regular expression for row names, 'train', 'sweep', 'stress' or 'cuda'",
    )
    command.set_defaults(action=run_benchmarks)

    command = commands.add_parser("fuzz", help="run libFuzzer on the parsers and on ops' arguments, under sanitizers")
    command.add_argument("name", nargs="?", metavar="NAME", help="one fuzzer, such as pickle (default: all)")
    command.add_argument("--seconds", type=int, default=60, metavar="COUNT", help="for each (default: 60)")
    command.set_defaults(action=lambda options: fuzz(options.name, options.seconds))

    command = commands.add_parser("lint", help="run ruff, mypy, clang-tidy and clang-format")
    command.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="files or folders (default: all)")
    command.add_argument("--fix", action="store_true", help="apply the fixes that the tools offer")
    command.set_defaults(action=run_linters)

    command = commands.add_parser("docs", help="write the op reference, docs/ops.md")
    command.set_defaults(action=lambda options: run_with_package(options.preset, "tools/reference.py"))

    command = commands.add_parser("install", help="install the library for find_package(wick) and find_package(Torch)")
    command.add_argument("prefix", type=Path, metavar="PREFIX")
    command.set_defaults(action=install)

    command = commands.add_parser("package", help="pack what install would write into a .tar.gz, and print its path")
    command.set_defaults(action=package)

    # --preset goes before or after the command; a default in the command's parser would overwrite the first.
    parser.add_argument("--preset", choices=preset_names(), default="release", help="CMake preset (default: release)")
    for command in commands.choices.values():
        command.add_argument("--preset", choices=preset_names(), default=argparse.SUPPRESS, help="CMake preset")

    options, flags = parser.parse_known_args(with_command_joined(sys.argv[1:] if arguments is None else arguments))
    if flags and options.command != "bench":
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    options.flags = flags
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    try:
        options.action(options)
    except (DevError, OSError) as error:
        announce(str(error))
        return 1
    except subprocess.CalledProcessError as error:
        if error.returncode > 0:  # The program has said why.
            return error.returncode
        announce(f"{Path(error.cmd[0]).name} was ended by {signal.Signals(-error.returncode).name}")
        return 128 - error.returncode
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
