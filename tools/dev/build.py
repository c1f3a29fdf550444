"""Configures and builds one CMake preset against the dependencies under .deps."""

import json
import os
import shutil
import sys
from pathlib import Path

from dev import environments, pins
from dev.system import CORES, ROOT, DevError, provide, run

PRESETS = ROOT / "CMakePresets.json"


def preset_names() -> list[str]:
    return [preset["name"] for preset in json.loads(PRESETS.read_text())["configurePresets"]]


def cmake() -> Path:
    return environments.build_tools() / "cmake"


def configure(preset: str) -> Path:
    """The preset's build folder, configured."""
    folder = ROOT / "build" / preset
    if "CXX" not in os.environ and not shutil.which("c++"):
        raise DevError("found no C++ compiler; install g++ 12 or newer, or name one in CXX")
    definitions = [
        f"-DCMAKE_PREFIX_PATH={environments.libraries()}",
        f"-DCMAKE_MAKE_PROGRAM={environments.build_tools() / 'ninja'}",
        f"-DPython3_EXECUTABLE={Path(sys.executable).resolve()}",
    ]
    # New pins start the build afresh: packages keep their files' old dates, so Ninja would not see them change.
    recipe = [*pins.LIBRARIES, *pins.BUILD_TOOLS, *pins.ORACLE, PRESETS.read_text()]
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
