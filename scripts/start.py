#!/usr/bin/env python3
"""Install uavpipe into .venv on first use, and run it. Any Python 3.9 or later can run this script.

python scripts/start.py run flight.mp4 ...     any uavpipe command
python scripts/start.py test ...               the tests, with the development tools; further arguments go to pytest
"""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
UV_VENV = ROOT / ".uv"
"""Holds only uv, which provides the interpreter named in .python-version and installs the packages."""
SCRIPTS_DIRECTORY = "Scripts" if os.name == "nt" else "bin"
PYTHON = str(VENV / SCRIPTS_DIRECTORY / "python")
UV = str(UV_VENV / SCRIPTS_DIRECTORY / "uv")
PINNED = ("--constraint", "constraints.txt")


def ensure_environment(with_dev_tools: bool) -> None:
    """Install the package into .venv, unless it was installed there from the same dependency files."""
    dependency_files = ("pyproject.toml", "constraints.txt", ".python-version")
    digest = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in dependency_files)).hexdigest()
    stamp_path = VENV / "installed.sha256"
    stamp = stamp_path.read_text().split() if stamp_path.exists() else []
    is_current = digest in stamp
    if is_current and ("dev" in stamp or not with_dev_tools):
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", file=sys.stderr)
    if not (is_current and UV_VENV.exists()):
        run_install_step(sys.executable, "-m", "venv", "--clear", str(UV_VENV))
        run_install_step(str(UV_VENV / SCRIPTS_DIRECTORY / "python"), "-m", "pip", "install", "--quiet", *PINNED, "uv")
    if not is_current:
        run_install_step(UV, "venv", "--quiet", "--clear", str(VENV))
    install_packages("--editable", ".[dev]" if with_dev_tools else ".")
    if subprocess.run([PYTHON, "-c", "import cv2"], capture_output=True).returncode:
        install_packages("--reinstall", "--no-deps", "opencv-python-headless")  # a bare server has no libGL
    stamp_path.write_text(f"{digest} dev" if with_dev_tools else digest)


def install_packages(*arguments: str) -> None:
    """Run `uv pip install` on .venv, with the pinned versions."""
    run_install_step(UV, "pip", "install", "--quiet", "--python", str(VENV), *PINNED, *arguments)


def run_install_step(*command: str) -> None:
    """Run `command` in the checkout with its output on standard error, and exit if it fails."""
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit(f"The install failed at: {' '.join(command)}")


def main(arguments: list[str]) -> None:
    """Install if necessary, then replace this process with uavpipe or pytest."""
    is_test = arguments[:1] == ["test"]
    ensure_environment(with_dev_tools=is_test)
    if is_test:
        os.chdir(ROOT)
        command = [PYTHON, "-m", "pytest", *arguments[1:]]
    else:
        command = [PYTHON, "-m", "uavpipe", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the child, which saves its results
    sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main(sys.argv[1:])
