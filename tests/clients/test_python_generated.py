"""The generated Python code, which comes from a newer generator than the client asks of its users."""

import subprocess
import sys
import tomllib

import pytest

from runvars.v1 import context_pb2
from tests.harness.processes import ROOT, clean_environment

CLIENT = ROOT / "clients/python"
PROGRAM = """
import sys, grpc, runvars
from runvars.v1 import mutation_pb2, pipeline_pb2_grpc, service_pb2_grpc

address, execution = sys.argv[1:]
with grpc.insecure_channel(address) as channel:
    request = mutation_pb2.SetRequest(context={"execution": execution}, variable={"name": "n"}, value={"json": "41"})
    service_pb2_grpc.VariableServiceStub(channel).Set(request, timeout=60)
    pipeline_pb2_grpc.PipelineServiceStub(channel)
service_pb2_grpc.add_VariableServiceServicer_to_server(service_pb2_grpc.VariableServiceServicer(), grpc.server(None))
with runvars.Client(address) as client:
    print(client.execution(execution).increment("n"))
"""


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest grpcio has no wheel for this Python")
def test_the_stubs_and_the_client_work_with_the_oldest_dependencies_allowed(sidecar, execution, tmp_path):
    allowed = tomllib.loads((CLIENT / "pyproject.toml").read_text())["project"]["dependencies"]
    oldest = [requirement.replace(">=", "==") for requirement in allowed]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path, *oldest], check=True)
    command = [sys.executable, "-S", "-c", PROGRAM, sidecar.address, execution]
    env = clean_environment(PYTHONPATH=f"{tmp_path}:{CLIENT}")
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.stdout == "42\n", done.stderr


def test_the_messages_do_not_load_grpc():
    modules = ", ".join(f"runvars.v1.{path.stem}" for path in CLIENT.glob("runvars/v1/*_pb2.py"))
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)
    assert "runvars.v1.service_pb2" in loaded.split()
    assert "grpc" not in loaded.split()


def test_reflection_is_given_the_json_names_of_fields():
    assert b"idempotencyKey" in context_pb2.DESCRIPTOR.serialized_pb
