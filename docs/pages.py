"""Runs the code of the manual's pages. As a script, it writes their outputs and pictures anew."""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"^(```(python|bash)\n((?:(?!^```).)*)^```\n)(\n```text\n(?:(?!^```).)*^```\n)?", re.DOTALL | re.MULTILINE
)


def with_outputs(page: Path) -> str:
    """The page, with what each block prints in the text block after it. Files go to the working folder."""
    names = {}

    def run(match: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if match[2] == "python":
                exec(compile(match[3], page.name, "exec"), names)
            else:
                path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
                command, environment = ["bash", "-ec", match[3]], os.environ | {"PATH": path}
                print(
                    subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout,
                    end="",
                )
        lines = "".join(line.rstrip() + "\n" for line in printed.getvalue().splitlines())
        return match[1] + (f"\n```text\n{lines}```\n" if lines else "")

    return BLOCK.sub(run, page.read_text())


if __name__ == "__main__":
    matplotlib.use("Agg")
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(with_outputs(page))
            for picture in Path().glob("*.png"):
                shutil.copy(picture, ROOT / "docs" / "pictures")
