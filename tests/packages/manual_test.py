"""Runs the manual. The `sh` and `python` blocks of a page run in order, in one folder. Commands
that need a network, a GPU or a build stand in `bash` blocks, and only their flags are checked.
"""

import re
import socket
import sys
from pathlib import Path

from fixture import SOURCE, UserTest

PAGES = [SOURCE / "README.md", SOURCE / "CHANGELOG.md", *sorted(SOURCE.glob("docs/**/*.md"))]
DEFAULT_ADDRESS = "127.0.0.1:8980"


def blocks(page: Path, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


class Manual(UserTest):
    def test_commands_run(self) -> None:
        scripts = {page.name: "".join(blocks(page, "sh")) for page in PAGES if blocks(page, "sh")}
        self.assertIn("README.md", scripts)
        for name, script in scripts.items():
            with self.subTest(name):
                address = free_address()
                self.shell(f"""mkdir {name}; cd {name}; cp -r ../examples .
                    export GRANARY_LISTEN={address} XDG_CACHE_HOME=$PWD/cache
                    trap 'jobs -p | xargs -r kill; wait' EXIT
                    {script.replace(DEFAULT_ADDRESS, address)}""")

    def test_python_runs(self) -> None:
        programs = {page.name: "".join(blocks(page, "python")) for page in PAGES}
        self.assertTrue(programs["python.md"])
        for name, program in programs.items():
            if program:
                with self.subTest(name):
                    Path("page.py").write_text(program)
                    self.shell(f"{sys.executable} page.py")

    def test_every_flag_of_a_command_exists(self) -> None:
        used: dict[str, set[str]] = {}
        for page in PAGES:
            text = page.read_text().replace("\\\n", "")
            for command, rest in re.findall(
                r"(?:^|[`$] ?)granary ([a-z]+)\b([^`#\n]*)", text, re.MULTILINE
            ):
                used.setdefault(command, set()).update(re.findall(r"--[\w-]+", rest))
        self.assertIn("--repeat", used["run"])
        # These start the first lines of files.
        for command in used.keys() - {"build", "cache", "records", "store"}:
            offered = self.shell(
                f"granary {command} --help >/dev/null; granary --complete {command} -"
            )
            self.assertLessEqual(used[command], set(offered.split()), command)

    def test_every_flag_is_in_the_manual(self) -> None:
        mentioned = {flag for page in PAGES for flag in re.findall(r"--[\w-]+", page.read_text())}
        commands = self.shell("granary --complete ''").split()
        commands += [f"cache {each}" for each in self.shell("granary --complete cache ''").split()]
        for command in commands:
            offered = set(self.shell(f"granary --complete {command} -").split())
            self.assertEqual(offered - mentioned, set(), command)

    def test_links_between_pages_lead_somewhere(self) -> None:
        for page in PAGES:
            for name, anchor in re.findall(
                r"\]\(([\w./-]*\.md|)(?:#([\w-]+))?\)", page.read_text()
            ):
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name}: {name}")
                if anchor:
                    self.assertIn(anchor, anchors(target), f"{page.name}: {name}")
