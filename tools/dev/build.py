"""Configures and builds one CMake preset against the dependencies under .deps."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from dev import aarch64, environments, pins
from dev.system import CORES, ROOT, DevError, provide, run

PRESETS = ROOT / "CMakePresets.json"
CLANG = "clang++-22"  # A preset that names this compiler gets the pinned one, with its sanitizers and libFuzzer.


def presets() -> dict[str, dict[str, Any]]:
    return {preset["name"]: preset for preset in json.loads(PRESETS.read_text())["configurePresets"]}


def preset_names() -> list[str]:
    return list(presets())


def setting(preset: str, variable: str) -> object:
    """The value that a preset gives a CMake variable, or inherits for it; None if there is none."""
    entry = presets()[preset]
    if variable in entry.get("cacheVariables", {}):
        return entry["cacheVariables"][variable]
    return setting(entry["inherits"], variable) if "inherits" in entry else None


def cmake() -> Path:
    return environments.build_tools() / "cmake"


def configure(preset: str) -> Path:
    """The preset's build folder, configured."""
    folder = ROOT / "build" / preset
    if "CXX" not in os.environ and not shutil.which("c++"):
        raise DevError("found no C++ compiler; install g++ 12 or newer, or name one in CXX")
    libraries = aarch64.libraries() if preset == "aarch64" else environments.libraries()
    definitions = [
        f"-DCMAKE_PREFIX_PATH={libraries}",
        f"-DCMAKE_MAKE_PROGRAM={environments.build_tools() / 'ninja'}",
        f"-DPython3_EXECUTABLE={Path(sys.executable).resolve()}",
    ]
    if setting(preset, "CMAKE_CXX_COMPILER") == CLANG:
        definitions.append(f"-DCMAKE_CXX_COMPILER={environments.clang() / CLANG}")
    # New pins start the build afresh: packages keep their files' old dates, so Ninja would not see them change.
    pinned = [*pins.LIBRARIES, *pins.AARCH64_LIBRARIES, *pins.BUILD_TOOLS, *pins.ORACLE, *pins.CLANG_TIDY]
    recipe = [*pinned, PRESETS.read_text()]
    return provide(folder, recipe, lambda: run(cmake(), "--preset", preset, *definitions, cwd=ROOT))


def enable_python(preset: str) -> None:
    """Adds the Python module to a build. It is not there from the start, since its tests download PyTorch."""
    folder, python = configure(preset), environments.oracle_python()
    if "WICK_PYTHON:BOOL=ON" not in (folder / "CMakeCache.txt").read_text():
        run(cmake(), "-B", folder, "-S", ROOT, "-DWICK_PYTHON=ON", f"-DPython_EXECUTABLE={python}")


def build(preset: str, *targets: str) -> Path:
    """The preset's build folder, with these targets up to date."""
    folder = configure(preset)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(CORES)
    run(cmake(), "--build", folder, "--parallel", jobs, "--target", *targets)
    return folder
