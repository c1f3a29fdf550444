"""Runs the fuzzers of tests/fuzz, one after another. What they learn and what they find stays in build/fuzzing."""

import os
import subprocess

from dev import pins
from dev.build import build
from dev.environments import python_environment
from dev.system import ROOT, DevError, Word, announce, output

FOLDER = ROOT / "build/fuzzing"
SCHEMA = "schema"  # Its parser is in Python.
# A tensor over this size fails to allocate, which a program that asks for too much must survive.
ASAN_OPTIONS = "allocator_may_return_null=1:max_allocation_size_mb=64:allow_addr2line=1"


def commands(name: str | None) -> dict[str, list[Word]]:
    """What starts that fuzzer, or each of them."""
    found: dict[str, list[Word]] = {}
    if name != SCHEMA:
        program = build("fuzz", "wick_fuzz") / "tests/fuzz/wick_fuzz"
        found = {each: [program, f"--{each}"] for each in output(program).split()}
    if name in (None, SCHEMA):
        python = python_environment("atheris", pins.ATHERIS) / "python"
        found[SCHEMA] = [python, "-B", ROOT / "tests/fuzz/schema_fuzzer.py"]
    if name is not None and name not in found:
        raise DevError(f"there is no fuzzer '{name}'; choose from {', '.join([*found, SCHEMA])}")
    return found if name is None else {name: found[name]}


def fuzz(name: str | None, seconds: int) -> None:
    """Each stops at its first find. The others run all the same."""
    if seconds < 1:
        raise DevError("--seconds must be at least 1")
    settings = {"ASAN_OPTIONS": ASAN_OPTIONS, "OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT / "tools")}
    failed = []
    for each, command in commands(name).items():
        announce(f"fuzzing {each} for {seconds} s")
        (FOLDER / each).mkdir(parents=True, exist_ok=True)
        flags = [f"-max_total_time={seconds}", "-timeout=60", f"-artifact_prefix={FOLDER / each}-", "-print_funcs=0"]
        if subprocess.run([*command, FOLDER / each, *flags], env=os.environ | settings, check=False).returncode:
            failed.append(each)
    if failed:
        raise DevError(f"there are finds for {', '.join(failed)}; their inputs are in {os.path.relpath(FOLDER)}")
    announce("no finds")
