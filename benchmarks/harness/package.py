"""The Python package of this checkout, with the programs that its wheel would hold."""

import os
from pathlib import Path

from .command import ROOT


def environment_with_package(granary: Path, folder: Path) -> dict[str, str]:
    """Links the package into `folder`, and returns the environment in which Python finds it there."""
    (folder / "granary").mkdir()
    for file in (ROOT / "python/granary").glob("*.py"):
        (folder / "granary" / file.name).symlink_to(file)
    (folder / "granary/prefix").symlink_to(granary.parents[1])
    return os.environ | {"PYTHONPATH": f"{folder}:{ROOT}"}
