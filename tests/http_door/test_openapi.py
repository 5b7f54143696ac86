"""Schemathesis sends requests that it makes up from docs/openapi.json, and checks the answers against that."""

import subprocess
import sys
from pathlib import Path

from tests.harness.processes import ROOT, clean_environment

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_routes_do_what_the_file_says(start_sidecar, execution, tmp_path):
    sidecar = start_sidecar("--namespace", execution, http=True)
    command = [Path(sys.executable).parent / "schemathesis", "run", ROOT / "docs/openapi.json"]
    command += ["--url", f"http://{sidecar.http.address}", "--header", "Runvars-Caller: test", "--checks", CHECKS]
    command += ["--phases", "fuzzing", "--max-examples", "8", "--seed", "20", "--suppress-health-check", "all"]
    command += ["--exclude-path-regex", "Watch|WaitUntil|Import"]  # Streams that may not end.
    command += ["--request-timeout", "60"]
    ran = subprocess.run(command, cwd=tmp_path, env=clean_environment(), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert 'rpc="Apply"' in sidecar.admin("/metrics")[1]
    assert "Traceback" not in sidecar.log()
