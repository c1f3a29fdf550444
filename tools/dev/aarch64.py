"""What the aarch64 preset needs: Debian's cross compiler and qemu-user, and libraries built for Arm."""

import shutil
from pathlib import Path

from dev import environments, pins
from dev.system import CORES, DEPS, ROOT, DevError, provide, run

GOOGLETEST = Path("/usr/src/googletest")
# These read a zip archive, and the preset has no miniz.
NEED_MINIZ = (
    "Files.AKillOrAFullDiskLeavesTheOldFile",
    "Files.EachFormatKeepsValuesInAnyLayoutAndLocale",
    "Files.NestedArchivesAreOneStateDict",
    "Files.TensorsAndVectorsGoToPathsAndStreams",
    "LibTorchArchives.*",
    "Module.LoadsWhatFitsAndOtherwiseStaysAsItWas",
    "Optimizers.CanBeSubclassed",
    "Optimizers.FollowLibTorchAndResumeBitForBit",
    "Optimizers.RefuseBadInputAndChangeNothing",
    "Samplers.FollowLibTorchsOrderAndResume",
    "ScriptModule.*",
)
# qemu-user 7.2 itself aborts when the forked child of a process with threads starts one.
ABORT_QEMU = ("ParallelFor.HasThreadsOnBothSidesOfAFork",)
GTEST_FILTER = "-" + ":".join([*NEED_MINIZ, *ABORT_QEMU])


def check_tools() -> None:
    found = {
        "g++-aarch64-linux-gnu": shutil.which("aarch64-linux-gnu-g++"),
        "qemu-user": shutil.which("qemu-aarch64"),
        "googletest": GOOGLETEST.is_dir(),
    }
    if missing := [package for package, is_there in found.items() if not is_there]:
        raise DevError(f"the aarch64 preset needs Debian's or Ubuntu's packages: apt-get install {' '.join(missing)}")


def libraries() -> Path:
    check_tools()
    folder, tools = DEPS / "aarch64", environments.build_tools()

    def fill() -> None:
        arguments = ["--platform=linux-aarch64", "--without", "libgomp", "_openmp_mutex", "libstdcxx"]
        environments.fetch_conda(folder, *pins.AARCH64_LIBRARIES, *arguments)
        definitions = [
            f"-DCMAKE_TOOLCHAIN_FILE={ROOT / 'cmake/aarch64-linux-gnu.cmake'}",
            f"-DCMAKE_MAKE_PROGRAM={tools / 'ninja'}",
            f"-DCMAKE_INSTALL_PREFIX={folder}",
            "-DBUILD_GMOCK=OFF",
        ]
        run(tools / "cmake", "-S", GOOGLETEST, "-B", folder / "googletest", "-GNinja", "-Wno-deprecated", *definitions)
        run(tools / "cmake", "--build", folder / "googletest", "--parallel", str(CORES), "--target", "install")

    return provide(folder, pins.AARCH64_LIBRARIES, fill)
