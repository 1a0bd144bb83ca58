"""Paths and helpers that several test modules share."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
REPEAT = str(ROOT / "examples/repeat/repeat.py")


def command(*arguments):
    return [sys.executable, "-m", "treediff", *map(str, arguments)]


def run(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)
