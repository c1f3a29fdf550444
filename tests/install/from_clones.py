"""Installs the last commit in each way that compiles it, from a clone that is deleted before the result is used.

`./dev test installs [NAME]` runs this. Each way takes a whole build of the library.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import users
from users import HERE, output, run

from dev import environments, pins
from dev.build import CLANG
from dev.system import CORES, ROOT, announce

COMMIT = output("git", "rev-parse", "HEAD", cwd=ROOT).strip()


def clone(scratch):
    run("git", "clone", "--quiet", "--no-checkout", ROOT, scratch / "clone")
    run("git", "checkout", "--quiet", "-B", "main", COMMIT, cwd=scratch / "clone")
    return scratch / "clone"


def with_own_dependencies():
    """An environment in which a clone keeps its downloads in itself, so that they are deleted with it."""
    return {name: value for name, value in os.environ.items() if name != "WICK_DEPS"}


def prefix(scratch):
    """./dev install and ./dev package."""
    source = clone(scratch)
    run(source / "dev", "install", scratch / "first", env=with_own_dependencies())
    archive = Path(shutil.move(output(source / "dev", "package", env=with_own_dependencies()).strip(), scratch))
    shutil.rmtree(source)
    print(f"{archive.name}: {archive.stat().st_size / 1e6:.1f} MB", flush=True)
    for installed in (
        (scratch / "first").rename(scratch / "moved prefix"),
        users.unpack(archive, scratch / "unpacked"),
    ):
        work = Path(tempfile.mkdtemp(dir=scratch))
        users.check_self_contained(installed)
        users.use_command(installed)
        users.use_find_package_torch(installed, work)
        users.use_pkg_config(installed, work)
        shutil.rmtree(installed)


def python(scratch):
    """pip install git+file://, and then the wheel that pip built for it, each into a plain virtual environment."""
    run(environments.oracle_python(), "-I", HERE / "python_user/export_model.py", scratch / "model.pt2")
    source, cache = clone(scratch), scratch / "pip cache"

    def install(name, *arguments):
        run(sys.executable, "-m", "venv", scratch / name)
        run(scratch / name / "bin/pip", "install", *arguments, env=with_own_dependencies())
        return scratch / name

    def use(environment):
        (package,) = environment.glob("lib/*/site-packages/wick")
        users.check_self_contained(package)
        users.check_licences(package, "cli11/LICENSE", "dlpack/LICENSE", "nanobind/LICENSE")
        results = environment / "results.npy"
        run(environment / "bin/wick", "run", scratch / "model.pt2", "-o", results)
        run(environment / "bin/python", "-I", HERE / "python_user/main.py", scratch / "model.pt2", results)
        shutil.rmtree(environment)

    from_git = install("from_git", "--cache-dir", cache, f"git+{source.as_uri()}@{COMMIT}")
    shutil.rmtree(source)
    use(from_git)
    (wheel,) = cache.rglob("wick_tensor-*.whl")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB", flush=True)
    use(install("from_wheel", "--no-index", wheel))


def build_enclosing_project(scratch, *definitions):
    source = clone(scratch)
    folder = users.build_project("fetch_user", scratch, f"-DURL={source.as_uri()}", f"-DTAG={COMMIT}", *definitions)
    shutil.rmtree(source)
    run(folder / "program")
    return folder


def fetch_content(scratch):
    """FetchContent with no options, and none of wick's libraries given."""
    folder = build_enclosing_project(scratch)
    run("cmake", "--install", folder, "--prefix", scratch / "prefix")
    assert not (scratch / "prefix").exists(), "wick added itself to the enclosing project's install"


def static(scratch):
    """The static, minimal library, built by Clang unless CXX is set: through FetchContent, and then installed."""
    if "CXX" not in os.environ:
        os.environ["CXX"] = str(environments.clang() / CLANG)
    off = [f"-D{option}=OFF" for option in ("BUILD_SHARED_LIBS", "WICK_ONEDNN", "WICK_LAPACK", "WICK_CUDA")]
    folder = build_enclosing_project(scratch, *off, "-DWICK_INSTALL=ON")
    run("cmake", "--install", folder, "--prefix", scratch / "first")
    shutil.rmtree(folder)
    installed = (scratch / "first").rename(scratch / "moved prefix")
    users.check_self_contained(installed)
    users.check_licences(installed)
    users.use_find_package_torch(installed, scratch)
    users.check_stripped_size(users.use_pkg_config(installed, scratch), scratch, 10)
    gtest = environments.libraries("gtest", pins.GTEST)
    tests = users.build_project("static_user", scratch, f"-DCMAKE_PREFIX_PATH={installed};{gtest}")
    run("ctest", "--test-dir", tests, "--output-on-failure", "--no-tests=error", f"--parallel={CORES}")


def main():
    ways = {way.__name__: way for way in (prefix, python, fetch_content, static)}
    if unknown := set(sys.argv[1:]) - set(ways):
        sys.exit(f"no install is named {unknown.pop()}; there are {', '.join(ways)}")
    os.environ["PATH"] = f"{environments.build_tools()}{os.pathsep}{os.environ['PATH']}"
    os.environ["CMAKE_GENERATOR"] = "Ninja"
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(CORES))
    for name in sys.argv[1:] or ways:
        start = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="wick-") as scratch:
            ways[name](Path(scratch))
        announce(f"{name} passed on {COMMIT[:7]} in {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
