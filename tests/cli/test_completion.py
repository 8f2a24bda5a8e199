"""Types into a real shell, through a terminal."""

import os
import pty
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runner.cli.completion.candidates import candidates
from runner.cli.main import COMMANDS
from tests.support import ROOT, wait_until

SHELLS = {"bash": ["--norc", "-i"], "zsh": ["-f", "-i"]}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("de", ["device=", "devices"]),
        ("-m de", ["device="]),
        ("tune ob", ["objective="]),
        ("kernel=sum,sum_c", ["kernel=sum,sum_cub"]),
        ("kernel=mi", ["kernel=mine"]),
        ("kernel=mine params.", ["params.bug="]),
        ("kernel=nothing siz", ["size="]),
        ("experiment=red", ["experiment=reduction"]),
        ("timing.l2=", ["timing.l2=cold", "timing.l2=dirty", "timing.l2=warm"]),
        ("stream=t", ["stream=true"]),
        ("compare s", []),
    ],
)
def test_what_is_offered(project, typed, offered):
    project.kernel(name="mine")
    assert candidates(f"python -m runner {typed}", COMMANDS, []) == offered


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_a_command_a_key_and_a_kernel(project, shell):
    if not shutil.which(shell):
        pytest.skip(f"this machine has no {shell}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HOME": str(project.root), "PYTHONPATH": str(ROOT), "TERM": "vt100"}
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with subprocess.Popen([shell, *SHELLS[shell]], env=environment, start_new_session=True, **streams) as running:
        seen = bytearray()

        def shows(text):
            while select.select([ours], [], [], 0)[0]:
                seen.extend(os.read(ours, 4096))
            return text in seen

        try:
            os.write(ours, f'eval "$(python -m runner -sc install={shell})"; PS1=ready$((1+1))\n'.encode())
            wait_until(lambda: shows(b"ready2"))
            # Control-A goes to the line's start.
            os.write(ours, b"python -m runner che\tkern\tsum_c\tstre\ttr\t\x01echo \x05> line\n")
            line = wait_until(lambda: shows(b"") and Path("line").exists() and Path("line").read_text())
        finally:
            running.kill()
    assert line == "python -m runner check kernel=sum_cub stream=true\n"
