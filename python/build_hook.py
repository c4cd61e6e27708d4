"""Puts the programs in the wheel: those installed in $GRANARY_PREFIX, or else a new build."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProgramsHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        prefix = os.environ.get("GRANARY_PREFIX")
        if not prefix:
            self.staging = TemporaryDirectory()
            prefix = self.staging.name
            subprocess.run([Path(self.root, "tools/install"), prefix], check=True)
            # pip removes its checkout, and Bazel's server would stay for hours.
            subprocess.run([Path(self.root, "tools/bazel"), "shutdown"], check=True)
        build_data["force_include"][prefix] = "granary/prefix"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-manylinux_2_28_x86_64"
