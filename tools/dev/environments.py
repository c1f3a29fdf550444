"""Installs pinned tools and libraries under .deps, without root, pip or a conda client on the machine."""

import importlib.util
import shutil
import sys
import tempfile
import venv
from collections.abc import Sequence
from pathlib import Path

from dev import pins
from dev.system import DEPS, DevError, provide, run

HERE = Path(__file__).resolve().parent
# oneDNN needs a newer libstdc++ than the system's, and wick changes OpenBLAS's settings, so it cannot share one with
# NumPy. cmake/Bundle.cmake ships these under their private names.
PRIVATE_LIBRARIES = ("libstdc++.so.6", "libopenblas.so.0", "libgfortran.so.5", "libquadmath.so.0")


def python_environment(name: str, requirements: Sequence[str]) -> Path:
    """The `bin` folder of a virtual environment with these packages from PyPI."""
    folder = DEPS / name

    def fill() -> None:
        has_pip = importlib.util.find_spec("ensurepip") is not None
        venv.create(folder, with_pip=has_pip, symlinks=True)
        pip = ["-m", "pip"] if has_pip else [str(debian_pip_wheel() / "pip")]
        run(folder / "bin/python", *pip, "install", "--quiet", "--disable-pip-version-check", *requirements)

    return provide(folder, [sys.base_prefix, sys.version, *requirements], fill) / "bin"


def debian_pip_wheel() -> Path:
    """Debian's Python comes without pip. Given folders of our own, apt fetches it without root."""
    folder = DEPS / "pip"

    def fill() -> None:
        if not shutil.which("apt-get"):
            raise DevError("this Python has no ensurepip module; install your system's package for venv")
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            (scratch / "lists/partial").mkdir(parents=True)
            apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}"]
            run(*apt, "update")
            run(*apt, "download", "python3-pip-whl", cwd=scratch)
            run("dpkg-deb", "--extract", next(scratch.glob("*.deb")), folder)

    return next(provide(folder, [sys.version], fill).rglob("pip-*.whl"))


def fetch_conda(folder: Path, *arguments: str) -> None:
    run(python_environment("rattler", pins.RATTLER) / "python", HERE / "fetch_conda.py", folder, *arguments)


def conda_environment(name: str, specs: Sequence[str]) -> Path:
    """The `bin` folder of an environment with these programs from conda-forge."""
    folder = DEPS / name
    return provide(folder, specs, lambda: fetch_conda(folder, *specs)) / "bin"


def oracle_python() -> Path:
    """The interpreter that the Python module is built for and tested in. It has PyTorch."""
    folder = DEPS / "python"
    python = folder / "bin/python"

    def fill() -> None:
        fetch_conda(folder, *pins.ORACLE)
        run(python, "-m", "pip", "install", "--quiet", "--root-user-action=ignore", *pins.PYTHON_TESTS)

    provide(folder, [*pins.ORACLE, *pins.PYTHON_TESTS], fill)
    return python


def build_tools() -> Path:
    return conda_environment("build-tools", pins.BUILD_TOOLS)


def clang() -> Path:
    """The compiler comes with clang-tidy."""
    return conda_environment("clang-tidy", pins.CLANG_TIDY)


def mpi() -> Path:
    return conda_environment("mpi", pins.MPI)


def libraries(name: str = "libraries", specs: Sequence[str] = pins.LIBRARIES) -> Path:
    """A prefix that wick builds against. It ends up in run paths, so it must not shadow the system's runtimes."""
    folder = DEPS / name
    runtimes = ("libgomp", "_openmp_mutex", "libstdcxx", "libgcc")
    unasked = [runtime for runtime in runtimes if not any(spec.startswith(f"{runtime}=") for spec in specs)]

    def fill() -> None:
        fetch_conda(folder, *specs, "--without", *unasked)
        lib = folder / "lib"
        for soname in PRIVATE_LIBRARIES:
            if (lib / soname).exists():
                make_private(lib, soname)
        if (lib / "libdnnl.so").exists():
            use_private_libraries((lib / "libdnnl.so").resolve())
        for library in ("libgcc_s", "libatomic", "libitm"):  # They came in one package with libquadmath.
            remove_library(lib, library)

    return provide(folder, specs, fill)


def private_name(soname: str) -> str:
    return soname.replace(".so", "-wick.so")


def remove_library(lib: Path, name: str) -> None:
    for path in lib.glob(f"{name}.so*"):
        path.unlink()


def patch(library: Path, *options: str) -> None:
    """Installed files are hard links into the package cache, so each edit writes a new file."""
    patched = library.with_name("patched")
    run(build_tools() / "patchelf", *options, "--output", patched, library)
    patched.replace(library)


def use_private_libraries(library: Path) -> None:
    patch(library, *(word for name in PRIVATE_LIBRARIES for word in ("--replace-needed", name, private_name(name))))


def make_private(lib: Path, soname: str) -> None:
    """Moves a library to a name that nothing else in a process asks for."""
    original, private = (lib / soname).resolve(), lib / private_name(soname)
    run("strip", "--strip-debug", "-o", private, original)
    patch(private, "--set-soname", private.name)
    use_private_libraries(private)
    original.unlink()
    remove_library(lib, soname.partition(".so")[0])
