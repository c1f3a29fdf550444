"""Installs one pinned library and prints its prefix. cmake/Libraries.cmake runs this for each that it cannot find."""

import subprocess
import sys

from dev import environments, pins
from dev.system import DevError


def main() -> None:
    name = sys.argv[1]
    try:
        print(environments.libraries(name, pins.LIBRARIES_BY_PACKAGE[name]))
    except (DevError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
