"""Runs the formatters and linters over the repository's files, or over some of them."""

import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from dev import pins
from dev.build import build, enable_python
from dev.environments import clang, conda_environment, python_environment
from dev.system import CORES, ROOT, DevError, Word, announce, output

CXX_SUFFIXES = (".h", ".cpp", ".cuh", ".cu")
PACKAGE, MODULE = Path("python"), Path("src/python")
Check = tuple[str, list[Word]]  # A name to report, and a command.


def repository_files(paths: Sequence[Path], root: Path = ROOT) -> list[Path]:
    """The files that git tracks or would add, relative to `root`; only those at or under `paths`, if any are given."""
    listing = output("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=root)
    files = sorted({root / name for name in listing.split("\0") if (root / name).is_file()})
    chosen: set[Path] = set()
    for path in [path.resolve() for path in paths] or [root]:
        matches = [file for file in files if file.is_relative_to(path)]
        if not matches:
            raise DevError(f"{path} holds no file of this repository")
        chosen.update(matches)
    return sorted(file.relative_to(root) for file in chosen)


def python_checks(files: Sequence[Path], fix: bool, preset: str) -> Iterator[Check]:
    scripts = [file for file in files if file.suffix in (".py", ".pyi") or file == Path("dev")]
    if not scripts:
        return
    tools = python_environment("python-linters", pins.PYTHON_LINTERS)
    yield "ruff check", [tools / "ruff", "check", *(["--fix"] if fix else []), *scripts]
    yield "ruff format", [tools / "ruff", "format", *([] if fix else ["--check"]), *scripts]
    if sources := [file for file in scripts if file.suffix == ".py" and file.parts[0] not in ("tests", PACKAGE.name)]:
        yield "mypy", [tools / "mypy", *sources]
    # Only in the build tree does the package have its generated stubs.
    if any(file.is_relative_to(PACKAGE) for file in scripts):
        package = build(preset, "wick_stubs") / "python/wick"
        yield "mypy on the package", [tools / "mypy", "--no-explicit-package-bases", package]


def cxx_checks(files: Sequence[Path], whole: bool, fix: bool, preset: str) -> Iterator[Check]:
    units = [f"^{re.escape(str(ROOT / file))}$" for file in files if file.suffix == ".cpp"]
    if whole:  # A header is checked through the units that include it, and for the vector kernels those are generated.
        units.append("/generated/src/cpu/")
    if units:
        yield "clang-tidy", clang_tidy(units, fix, preset)
    # Last, to lay out clang-tidy's fixes.
    if sources := [file for file in files if file.suffix in CXX_SUFFIXES]:
        clang_format = conda_environment("clang-format", pins.CLANG_FORMAT) / "clang-format"
        yield "clang-format", [clang_format, *(["-i"] if fix else ["--dry-run", "--Werror"]), *sources]


def commands_for_clang(folder: Path) -> Path:
    """A folder with the build's compile commands, less the flags that only GCC knows."""
    copy = folder / "clang-tidy/compile_commands.json"
    copy.parent.mkdir(exist_ok=True)
    copy.write_text(re.sub(r" -(fno-tree-|mstringop-)\S+", "", (folder / copy.name).read_text()))
    return copy.parent


def clang_tidy(unit_patterns: Sequence[str], fix: bool, preset: str) -> list[Word]:
    tools = clang()
    folder = commands_for_clang(build(preset, "wick_generate"))
    return [
        sys.executable,
        tools / "run-clang-tidy",
        f"-clang-tidy-binary={tools / 'clang-tidy'}",
        f"-clang-apply-replacements-binary={tools / 'clang-apply-replacements'}",
        f"-p={folder}",
        f"-j={CORES}",
        "-quiet",
        *(["-fix"] if fix else []),
        *unit_patterns,
    ]


def lint(paths: Sequence[Path], fix: bool, preset: str) -> None:
    """Runs every check even after one fails, so that one run shows all there is to mend."""
    files = repository_files(paths)
    if any(file.is_relative_to(PACKAGE) or file.is_relative_to(MODULE) for file in files):
        enable_python(preset)
    failed = []
    for checks in (python_checks(files, fix, preset), cxx_checks(files, not paths, fix, preset)):
        for name, command in checks:
            announce(name)
            if subprocess.run(command, cwd=ROOT, check=False).returncode:
                failed.append(name)
    if failed:
        raise DevError(f"lint failed: {', '.join(failed)}")
    announce("lint passed")
