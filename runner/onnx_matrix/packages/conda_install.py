"""A script that solves and installs one conda prefix; `conda.install` runs it."""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler


async def _install(order: dict[str, Any]) -> None:
    cache = Path(order["cache"])
    subdir = rattler.Platform(order["subdir"])
    virtual: list[Any] = list(rattler.VirtualPackage.detect())
    # An Intel Python on Apple silicon installs for osx-arm64, where what it detects still holds.
    if order["subdir"].startswith("linux") and order["subdir"] != str(rattler.Platform.current()):
        # Nothing can be detected of a foreign system; it gets the sysroot that the specs name.
        given = {"__glibc": "2.34", "__linux": "5.15", "__unix": "0"}
        build: Any = getattr(rattler, "BuildString", str)("0")  # older releases take a plain string
        virtual = [
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), build)
            for name, version in given.items()
        ]
    records = await rattler.solve(
        [order["channel"]],
        order["specs"],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        platforms=[subdir, rattler.Platform("noarch")],
        virtual_packages=virtual,
    )
    listing = sorted(f"{record.name.normalized}=={record.version}" for record in records)
    Path(order["listing"]).write_text(json.dumps(listing))
    await rattler.install(
        records, order["prefix"], cache_dir=cache / "packages", platform=subdir, show_progress=False
    )


if __name__ == "__main__":
    asyncio.run(_install(json.loads(sys.argv[1])))
    os._exit(0)  # the solver's threads can crash the interpreter as it shuts down
