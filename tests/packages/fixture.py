"""A user's shell, in an empty folder that has the examples."""

import os
import shutil
import subprocess
import unittest
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

SOURCE = Path(os.environ["SOURCE"])
PREFIX = Path(os.environ["GRANARY_PREFIX"])


class UserTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = self.enterContext(TemporaryDirectory())
        self.enterContext(chdir(folder))
        self.enterContext(patch.dict(os.environ, XDG_CACHE_HOME=f"{folder}/cache"))
        shutil.copytree(SOURCE / "examples", "examples", copy_function=shutil.copyfile)

    def shell(self, commands: str) -> str:
        """Runs commands that must succeed, and returns their standard output."""
        ended = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", commands],
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(ended.returncode, 0, f"{commands}\n{ended.stdout}{ended.stderr}")
        return ended.stdout
