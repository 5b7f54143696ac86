import signal
import subprocess
import sys
from decimal import Decimal

from runvars import Client, State
from tests.harness.processes import ROOT, clean_environment

ROWS = 2000


def test_a_killed_engine_resumes_from_the_sidecar_with_exact_totals(sidecar, execution):
    def engine(*flags):
        command = [sys.executable, ROOT / "examples/engine/engine.py", execution, "--rows", str(ROWS), *flags]
        env = clean_environment(RUNVARS_ADDRESS=sidecar.address)
        return subprocess.run(command, env=env, capture_output=True, text=True)

    killed = engine("--die-at", "1100")
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    resumed = engine()
    assert resumed.returncode == 0, resumed.stderr

    found, totals = resumed.stdout.splitlines()
    assert 1100 <= int(found.split()[0]) < ROWS
    cents = sum((n % 5 + 1) * (n % 997 + 1) + 30 for n in range(ROWS))
    assert totals == f"processed {ROWS} revenue {Decimal(cents).scaleb(-2)}"
    with Client(sidecar.address) as client:
        run = client.execution(execution)
        assert run.describe().state is State.COMPLETED
        booked = [event.changes[-1].scope for event in run.history("booked")]
    assert sorted(booked) == sorted(("rows", str(n)) for n in range(ROWS))
