"""Virtual environments beside that of the tests, made by uv."""

import subprocess
import sys
from pathlib import Path

import uv

ROOT = Path(__file__).parents[2]


def run_uv(*arguments, folder):
    subprocess.run([uv.find_uv_bin(), "--quiet", *arguments], cwd=folder, check=True)


def install(folder, *arguments):
    """Makes an environment in `folder` from these arguments of pip install, and returns its folder of commands."""
    run_uv("venv", "--python", sys.executable, "environment", folder=folder)
    run_uv("pip", "install", "--python", folder / "environment", *arguments, folder=folder)
    return folder / "environment/bin"
