"""The back end for `pip install .`: scikit-build-core's, once the pinned C++ libraries are under .deps.

A packager who brings those libraries sets WICK_OWN_LIBRARIES=1, and nothing is fetched.
"""

import os
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_wheel,
)

from dev import environments

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    if not os.environ.get("WICK_OWN_LIBRARIES"):
        os.environ["CMAKE_PREFIX_PATH"] = str(environments.libraries())
    return build.build_wheel(wheel_directory, config_settings, metadata_directory)
