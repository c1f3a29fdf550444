"""What users do with an installed wick, and what must hold of its files."""

import os
import re
import shlex
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|[a-z]+san|clang_rt.*|resolv))\.so")
LICENCES_BY_LIBRARY = {
    "libhwy": ["libhwy/LICENSE"],
    "libhwy_contrib": ["libhwy/LICENSE"],
    "libminiz": ["miniz/LICENSE"],
    "libdeflate": ["libdeflate/COPYING"],
    "libdnnl": ["onednn/LICENSE", "onednn/THIRD-PARTY-PROGRAMS"],
    "libopenblas-wick": ["libopenblas/LICENSE", "libopenblas/lapack-netlib/LICENSE"],
    "libstdc++-wick": ["gcc-runtime/GPL-3", "libstdc++/RUNTIME.LIBRARY.EXCEPTION"],
    "libgfortran-wick": ["gcc-runtime/GPL-3", "libgfortran/RUNTIME.LIBRARY.EXCEPTION"],
    "libquadmath-wick": ["gcc-runtime/LGPL-2.1"],
}

# These would let a program find what its install lacks.
for variable in ("LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH", "PKG_CONFIG_PATH", "PYTHONPATH"):
    os.environ.pop(variable, None)


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def library_folder(prefix):
    """lib, lib64 or Debian's lib/ARCHITECTURE."""
    return next(prefix.glob("lib*/**/libwick.*")).parent


def check_self_contained(prefix):
    """A path back to the build or its dependencies would work on this machine, and break on another."""
    for description in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        leaks = re.findall(r'["; =]/[A-Za-z].*', description.read_text())
        assert not leaks, f"{description} holds an absolute path: {leaks}"
    binaries = [*prefix.rglob("*.so*"), *prefix.glob("bin/*")]
    carried = {binary.name for binary in binaries}
    for binary in binaries:
        assert not SYSTEM_LIBRARY.match(binary.name), f"{binary} would replace the system's in users' programs"
        dynamic = output("readelf", "--dynamic", binary, env={**os.environ, "LC_ALL": "C"})
        for paths in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic):
            assert all(path.startswith("$ORIGIN") for path in paths.split(":")), f"{binary} looks in {paths}"
        for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
            assert needed in carried or SYSTEM_LIBRARY.match(needed), f"{binary} needs {needed}"


def check_licences(prefix, *others):
    libraries = [library.name.partition(".")[0] for library in (library_folder(prefix) / "wick").iterdir()]
    of_libraries = [licence for library in libraries for licence in LICENCES_BY_LIBRARY[library]]
    for licence in ["LICENSE", "nlohmann_json/LICENSE.MIT", *of_libraries, *others]:
        assert (prefix / "share/licenses/wick" / licence).is_file(), f"{prefix} lacks the licence {licence}"


def name_of(symbol):
    """wick::f for `std::string wick::f<int>(int)`, and wick::T for `vtable for wick::T`."""
    symbol = re.sub(r"(?<=::operator)\b.*|\[abi:\w+\]|~", "", symbol)
    while (shorter := re.sub(r"<[^<>]*>", "", symbol)) != symbol:
        symbol = shorter
    return symbol.partition("(")[0].split()[-1]


def check_exports(prefix):
    """Each exported symbol is in namespace wick, and each part of its name is in a public header."""
    headers = "\n".join(path.read_text() for path in (prefix / "include/wick").rglob("*") if path.is_file())
    public_words = set(re.findall(r"\w+", headers))
    # Macros paste the ends of some names on, as in AdamOptions and Conv2dImpl.
    endings = set(re.findall(r"##(\w+)", headers))
    pasted = re.compile("(" + "|".join([r"\d", *endings]) + ")*")
    library = library_folder(prefix) / "libwick.so"
    symbols = output("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library).splitlines()
    assert "wick::get_num_threads()" in symbols
    for symbol in symbols:
        scope, *words = name_of(symbol).split("::")
        assert scope == "wick", f"{symbol} is not wick's"
        for word in words:
            stems = (word[:end] for end in range(len(word), 0, -1) if pasted.fullmatch(word[end:]))
            assert not public_words.isdisjoint(stems), f"{symbol} is in no public header"


def check_stripped_size(binary, scratch, most_megabytes):
    stripped = scratch / f"{binary.name}.stripped"
    run("strip", "-o", stripped, binary)
    megabytes = stripped.stat().st_size / 1e6
    print(f"{binary.name}: {binary.stat().st_size / 1e6:.1f} MB, and {megabytes:.1f} MB stripped", flush=True)
    assert megabytes < most_megabytes


def build_project(name, scratch, *definitions):
    folder = scratch / name
    run("cmake", "-S", HERE / name, "-B", folder, *definitions)
    run("cmake", "--build", folder)
    return folder


def use_find_package_torch(prefix, scratch):
    run(build_project("torch_user", scratch, f"-DTorch_DIR={prefix}/share/cmake/Torch") / "program")


def use_find_package_wick(prefix, scratch):
    run(build_project("wick_user", scratch, f"-DCMAKE_PREFIX_PATH={prefix}") / "program")


def use_pkg_config(prefix, scratch):
    """Returns the program, which is built with pkg-config's flags and no others."""
    search = {**os.environ, "PKG_CONFIG_PATH": str(library_folder(prefix) / "pkgconfig")}
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "wick-torch", env=search))
    compiler = [os.environ.get("CXX", "c++"), *shlex.split(os.environ.get("CXXFLAGS", ""))]
    program = scratch / "pkg_config_user"
    run(*compiler, HERE / "torch_user/main.cpp", "-o", program, *flags)
    run(program)
    return program


def use_command(prefix):
    assert re.search(r"\d+\.\d+\.\d+", output(prefix / "bin/wick", "--version"))


def unpack(archive, folder):
    """Returns the prefix that the archive holds."""
    folder.mkdir()
    run("cmake", "-E", "tar", "xf", archive, cwd=folder)
    (prefix,) = folder.iterdir()
    return prefix
