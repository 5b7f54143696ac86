"""The sidecar of an earlier release, run from this repository's history."""

import io
import subprocess
import sys
import tarfile

from tests.harness.processes import ROOT, ToolMissing

FORMAT_1 = "19b776e"


def released_command(directory, commit=FORMAT_1):
    """What stands in for `runvars` to run that commit's code."""
    archive = subprocess.run(["git", "archive", commit, "sidecar", "clients/python"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise ToolMissing(f"the commit {commit}, which a shallow clone lacks")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(directory, filter="data")
    # The sidecar's evaluators get no environment, so the code is put on the path by an environment of its own.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory / "venv"], check=True)
    (site,) = directory.glob("venv/lib/*/site-packages")
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    (site / "released.pth").write_text("\n".join([f"{directory}/sidecar", f"{directory}/clients/python", *libraries]))
    return [str(directory / "venv/bin/python"), "-P", "-c", "from runvars_sidecar.cli.main import main; main()"]
