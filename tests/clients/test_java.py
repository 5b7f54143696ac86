import functools
import json
import os
import re
from pathlib import Path

import pytest

from tests.clients.packages import blocks_in_readme, output_of
from tests.scenarios.drivers.java import CLIENT, JAVA, TARGET, dependencies, polyglot_command

MAVEN = ["mvn", "--batch-mode"]
# A user's project. Its plugins are the client's own, so that nothing more is downloaded.
PROJECT = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>example</artifactId><version>1</version>
  <properties><maven.compiler.release>17</maven.compiler.release></properties>
  <dependencies>{dependency}</dependencies>
  <build><plugins>{plugins}</plugins></build>
</project>"""

run = functools.partial(output_of, cwd=CLIENT)
readme_blocks = functools.partial(blocks_in_readme, CLIENT)


def newest_dependencies():
    """The last release of each that the client needs to run, and of protobuf, which it gets through gRPC."""
    named = re.findall(
        r"<dependency>\s*(<groupId>.*\s*<artifactId>.*)\s*<version>.*\s*</dependency>",
        (CLIENT / "pom.xml").read_text().partition("</dependencies>")[0],
    )
    assert any("grpc-stub" in each for each in named)
    named.append("<groupId>com.google.protobuf</groupId><artifactId>protobuf-java</artifactId>")
    return "".join(f"<dependency>{each}<version>RELEASE</version></dependency>" for each in named)


@pytest.fixture
def repository(tmp_path):
    """A local Maven repository that shares the real one's downloads, but not what is installed under `runvars`."""
    jar = next(Path(path) for path in dependencies() if "grpc-api" in path)
    (tmp_path / "repository").mkdir()
    for group in jar.parents[4].iterdir():
        if group.name != "runvars":
            (tmp_path / "repository" / group.name).symlink_to(group)
    return tmp_path / "repository"


@pytest.mark.timeout(600)
def test_unit_tests_pass():
    dependencies()
    assert re.search(r"Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0\n", run(*MAVEN, "surefire:test"))


@pytest.mark.timeout(600)
def test_package_runs_the_readme_examples_in_a_new_project(start_sidecar, start_redis, repository, tmp_path):
    plugins = re.findall(
        r"<artifactId>maven-(?:compiler|dependency|install)-plugin</artifactId>\s*<version>.*?</version>",
        (CLIENT / "pom.xml").read_text(),
    )
    [dependency] = readme_blocks("xml")
    (tmp_path / "src/main/java").mkdir(parents=True)
    examples = {re.search(r"public class (\w+)", source)[1]: source for source in readme_blocks("java")}
    for name, source in examples.items():
        (tmp_path / f"src/main/java/{name}.java").write_text(source)

    [jar] = TARGET.glob("runvars-client-*.jar")
    settings = [f"-Dmaven.repo.local={repository}", f"-Dfile={jar}", "-Dmdep.outputFile=classpath.txt"]
    jvm_options = (CLIENT / ".mvn/jvm.config").read_text().strip()

    def check(needs, *goals):
        project = PROJECT.format(dependency=needs, plugins="".join(f"<plugin>{p}</plugin>" for p in plugins))
        (tmp_path / "pom.xml").write_text(project)
        run(*MAVEN, "--quiet", *goals, "dependency:build-classpath", *settings, cwd=tmp_path, MAVEN_OPTS=jvm_options)
        classpath = os.pathsep.join(["target/classes", (tmp_path / "classpath.txt").read_text()])
        assert str(CLIENT) not in classpath
        env = {"RUNVARS_ADDRESS": start_sidecar(redis_url=start_redis().url).address}
        printed = [run(*JAVA, "--class-path", classpath, name, cwd=tmp_path, **env) for name in examples]
        assert printed == readme_blocks("text")
        return classpath

    # The pom names the oldest of each dependency.
    oldest = check(dependency, "install:install-file", "compiler:compile")
    assert check(dependency + newest_dependencies()) != oldest


def test_polyglot_worker_counts_its_shard_once_in_the_given_trace(sidecar, stub, execution):
    orders = [{"id": f"o-{index}", "cents": 100 + index} for index in range(5)]
    stub.Set(context={"execution": execution}, variable={"name": "orders"}, value={"json": json.dumps(orders)})
    trace = "ab" * 16
    env = {"RUNVARS_ADDRESS": sidecar.address, "TRACEPARENT": f"00-{trace}-{'cd' * 8}-01"}
    for _ in range(2):
        run(*polyglot_command(), execution, "1", "2", **env)

    read = stub.Read(context={"execution": execution}, names=["processed", "revenue_cents", "done"])
    assert [json.loads(variable.value_json) for variable in read.variables] == [2, 204, ["o-1", "o-3"]]
    assert {event.trace_id for event in stub.GetHistory(execution=execution, after_revision=1).events} == {trace}
