"""Installs packages from conda-forge into a prefix, with each one's licence under share/licenses."""

import argparse
import asyncio
import shutil
import sys
from pathlib import Path

import rattler
from rattler.exceptions import GatewayError, InstallerError, SolverError


async def install(prefix: Path, specs: list[str], without: list[str], foreign_platform: str | None) -> None:
    platform = rattler.Subdir(foreign_platform) if foreign_platform else rattler.Subdir.current()
    solution = await rattler.solve(
        ["conda-forge"], specs, platforms=[platform, "noarch"], virtual_packages=rattler.VirtualPackage.detect()
    )
    records = [record for record in solution if record.name.normalized not in without]
    await rattler.install(records, prefix, platform=platform)


def copy_licences(prefix: Path) -> None:
    for path in prefix.glob("conda-meta/*.json"):
        record = rattler.PrefixRecord.from_path(path)
        if record.extracted_package_dir and (licences := record.extracted_package_dir / "info/licenses").is_dir():
            shutil.copytree(licences, prefix / "share/licenses" / record.name.normalized, dirs_exist_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--without", nargs="+", default=[], help="dependencies that the system supplies")
    parser.add_argument("--platform", help="conda's name for it, if it is not this machine's")
    options = parser.parse_args()
    try:
        asyncio.run(install(options.prefix, options.specs, options.without, options.platform))
    except (GatewayError, InstallerError, SolverError) as error:
        sys.exit(f"could not install from conda-forge: {error}")
    copy_licences(options.prefix)


if __name__ == "__main__":
    main()
