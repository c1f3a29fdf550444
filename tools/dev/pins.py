"""The version of everything that ./dev downloads. Changing a list redoes the folder that it fills."""

# From PyPI.
RATTLER = ("py-rattler==0.30.0",)
ATHERIS = ("atheris==3.0.0",)  # libFuzzer for Python.
HUB = ("huggingface_hub==2.9.0",)
# mypy reads the types of all but the first two.
PYTHON_LINTERS = ("ruff==0.17.8", "mypy==2.5.0", "scikit-build-core==1.1.1", *RATTLER, *HUB)
# These join ORACLE. PyTorch's OpInfo samples import expecttest.
PYTHON_TESTS = ("nanobind==3.1.0", "pytest==9.2.0", "hypothesis==6.179.0", "expecttest==0.3.0", "safetensors==0.7.0")

# From conda-forge.
BUILD_TOOLS = ("cmake==4.4.4", "ninja==1.13.2", "patchelf==0.19.2")
CLANG_FORMAT = ("clang-format==14.0.6",)  # Debian 12's version: each release formats a little differently.
CLANG_TIDY = ("clang-tools==22.1.0", "clang-22==22.1.0")  # The second has the compiler's own headers.
ORACLE = ("python==3.13.16", "pytorch-cpu==2.14.1", "numpy==2.5.4", "pip")  # PyPI's PyTorch brings all of CUDA.
MPI = ("mpich==5.0.2",)  # For the tests and `run train --ranks`. wick itself opens whichever MPI started it.

# C++ libraries that we link also pin their build number: a rebuild by a newer compiler can need a newer libstdc++
# than Debian 12 has. The keys are the names that cmake/Libraries.cmake asks for.
LIBRARIES_BY_PACKAGE = {
    "hwy": ("libhwy[version='==1.4.0', build_number=2]",),
    "dnnl": ("onednn[version='==3.13.4', build='threadpool_*']", "libstdcxx==16.2.0"),
    # libgcc is for libquadmath, which libgfortran needs.
    "OpenBLAS": ("libopenblas[version='==0.3.34', build='pthreads_*']", "libgfortran5==16.2.0", "libgcc==16.2.0"),
    "nlohmann_json": ("nlohmann_json==3.12.0",),
    "miniz": ("miniz==3.1.1",),
    "libdeflate": ("libdeflate==1.26",),
    "dlpack": ("dlpack==1.3",),
    "CLI11": ("cli11==2.7.2",),
}
GTEST = ("gtest[version='==1.17.0', build_number=1]",)
LIBRARIES = (
    *(spec for specs in LIBRARIES_BY_PACKAGE.values() for spec in specs),
    *GTEST,
    # For the examples.
    "libexif==0.6.26",
    "libjpeg-turbo==3.2.0",
    "libpng==1.6.59",
    "pcre2==10.47",
    "zlib==1.3.2",
)
# For the aarch64 preset. It takes the oldest Highway that wick accepts, so that this is tested too.
AARCH64_LIBRARIES = ("libhwy==1.3.0", "libdeflate==1.25", "nlohmann_json==3.12.0", "libgcc==16.2.0")
