"""For trying a client's package as its README tells a user to."""

import re
import subprocess

from tests.harness.processes import clean_environment


def blocks_in_readme(folder, language):
    return re.findall(f"```{language}\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)


def output_of(*command, cwd, **env):
    """What a command prints. It must succeed."""
    done = subprocess.run(command, cwd=cwd, env=clean_environment(**env), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
