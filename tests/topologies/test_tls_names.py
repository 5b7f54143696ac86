"""Which certificates of Redis are trusted."""

import subprocess
import sys

import pytest

from tests.core.run import Run
from tests.harness.certificates import Certificates
from tests.harness.processes import wait_until
from tests.harness.topologies import Cluster, Replicated, Sentinels

# Python 3.13 checks in this way by default.
STRICT = """
import ssl
from runvars_sidecar.cli.main import main
create = ssl.create_default_context
def strictly(*arguments, **keywords):
    context = create(*arguments, **keywords)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context
ssl.create_default_context = strictly
main()
"""


@pytest.fixture
def files(tmp_path):
    """A server's certificate that has no IP address in it."""
    files = Certificates(tmp_path / "tls")
    files.issue("server", "localhost")
    return files


def flags_for(files):
    return "--redis-ca-file", files.ca, "--redis-cert-file", files.client_cert, "--redis-key-file", files.client_key


def works(sidecar):
    return [Run(sidecar.stub, f"run-{n}").increment("n").result.value_json for n in range(8)] == ["1"] * 8


def is_refused(sidecar, cause):
    wait_until(lambda: "certificate verify failed" in sidecar.log())
    return cause in sidecar.log() and not sidecar.is_ready()


@pytest.mark.parametrize(
    ("form", "size"),
    [(Cluster, {"primaries": 2}), (Sentinels, {"replicas": 0, "sentinels": 1})],
    ids=["cluster", "sentinel"],
)
def test_nodes_that_announce_ips_are_verified_against_the_urls_host(start_sidecar, tmp_path, files, form, size):
    with form(tmp_path, certificates=files, **size) as group:
        assert works(start_sidecar(*flags_for(files), redis_url=group.url.replace("127.0.0.1", "localhost")))
        assert is_refused(start_sidecar(*flags_for(files), redis_url=group.url, wait=False), "not for 127.0.0.1")


def test_a_node_is_verified_against_the_host_name_that_it_announces(start_sidecar, tmp_path, files):
    with Cluster(tmp_path, certificates=files, primaries=2) as cluster:
        seed, other = cluster.servers
        url = f"rediss+cluster://localhost:{seed.port}"
        other.client.config_set(
            *sum(zip(["tls-cert-file", "tls-key-file"], files.issue("b", "b.example"), strict=True), ())
        )
        sidecar = start_sidecar(*flags_for(files), redis_url=url, wait=False)
        assert is_refused(sidecar, "not for localhost or 127.0.0.1")
        other.client.config_set("cluster-announce-hostname", "b.example")
        wait_until(sidecar.is_ready)
        assert works(sidecar)


def test_a_certificate_from_another_authority_is_not_trusted(start_sidecar, tmp_path):
    with Replicated(tmp_path, replicas=0, certificates=Certificates(tmp_path / "ours")) as group:
        theirs = Certificates(tmp_path / "theirs").ca
        sidecar = start_sidecar("--redis-ca-file", theirs, redis_url=group.url, wait=False)
        assert is_refused(sidecar, "signed certificate in certificate chain")


def test_a_ca_that_is_too_plain_for_new_pythons_is_explained(start_sidecar, start_redis, tmp_path):
    def serve_under_a_ca(*extensions):
        folder = tmp_path / f"ca-{len(extensions)}"
        files, new = Certificates(folder), "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        subprocess.run([*f"{new} -subj /CN=ca -keyout ca.key -out ca.pem".split(), *extensions], cwd=folder, check=True)
        leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        subprocess.run(
            f"{new} -subj /CN=redis -keyout server.key -out server.pem {leaf}".split(), cwd=folder, check=True
        )
        files.client_cert, files.client_key = files.server_cert, files.server_key
        url = start_redis(certificates=files).url
        return start_sidecar(*flags_for(files), redis_url=url, wait=False, launcher=(sys.executable, "-c", STRICT))

    sidecar = serve_under_a_ca()
    assert is_refused(sidecar, "does not include key usage extension")
    advised = sidecar.log().partition("openssl req -x509 ")[2].partition(" ...")[0].split()
    wait_until(serve_under_a_ca(*advised).is_ready)
