"""What encryption and secrets cost, each beside the same work without."""

from functools import partial

from benchmarks.rows import Comparison, Row
from benchmarks.suites import wide
from benchmarks.suites.clients import LANGUAGES
from benchmarks.timing import checked_run, new_execution
from runvars import Client
from tests.harness.sidecar import Sidecar

KINDS = {"encrypted": "encrypted", "in the clear": "runvars"}
COPY = {"op": "set", "name": "copy", "value": {"expression": "vars.v"}}


def _timed(lab, kind, work, *load, **options):
    return checked_run(lab, lab.system(kind), "client", work, *load, **options)


def _row(lab, name, at_least, work, *load, **options):
    contenders = {label: partial(_timed, lab, kind, work, *load, **options) for label, kind in KINDS.items()}
    return Row("encryption", name, contenders, [Comparison("rate", *KINDS, at_least=at_least)])


def _begun_in_the_clear(lab, kind, work, **own):
    """Times a run that a sidecar with no key began."""
    system, execution = lab.system(kind), new_execution()

    def fill():
        namespace = "encrypted" if kind == "encrypted" else "default"
        with (
            Sidecar(lab.directory(), system.redis[0].url, "--namespace", namespace) as keyless,
            Client(keyless.address) as client,
        ):
            client.execution(f"{execution}-0").merge("order", {"state": "new", "tries": 0})

    return checked_run(lab, system, "client", work, 64, fill=fill, id=execution, **own)


def _rows_begun_in_the_clear(lab):
    at_a_path = {"calls": [[{"op": "set", "name": "order.state", "value": "paid"}]]}
    for name, at_least, work, own in (
        ("set", 0.8, "set", {}),
        ("read", 0.8, "read", {}),
        ("increment", 0.33, "increment", {}),
        ("set at a path", None, "edit", at_a_path),
    ):
        contenders = {label: partial(_begun_in_the_clear, lab, kind, work, **own) for label, kind in KINDS.items()}
        comparison = Comparison("rate", *KINDS, at_least=at_least)
        yield Row("encryption", f"{name}, 64 callers on a run that began in the clear", contenders, [comparison])


def _uses(secret):
    write = {"op": "set", "name": "v", "value": {"json": '"sk-live-0123456789"'}, "secret": secret}
    stored = ((write, 1),)
    return {
        "set": wide.Feature(write),
        "read": wide.Feature({"op": "get", "name": "v"}, stored),
        "set from an expression": wide.Feature(COPY, stored),
    }


def rows(lab):
    for work in ("set", "read"):
        for name, load in (("1 caller", [1]), ("64 callers", [64]), ("64 callers on 64 executions", [64, 64])):
            yield _row(lab, f"{work}, {name}", 0.8, work, *load)
        for label in ("1 KB", "100 KB", "1 MB"):
            payloads = partial(wide.payloads, lab, wide.SIZES[label])
            yield _row(lab, f"{work}, {label}", 0.8, work, wide.CALLERS, payloads=payloads)
    size = wide.SIZES["100 KB"]
    spread = {"payloads": partial(wide.payloads, lab, size), "variables": wide.UNCACHED_BYTES // size // wide.CALLERS}
    yield _row(lab, "read, 100 KB, not cached", 0.8, "read", wide.CALLERS, wide.CALLERS, **spread)
    yield _row(lab, "increment, 64 callers on one counter", 0.33, "increment", 64)
    yield from _rows_begun_in_the_clear(lab)

    for name in wide.features("0"):
        contenders = {label: partial(wide.run, lab, "go", name, kind=kind) for label, kind in KINDS.items()}
        yield Row("encrypted_features", name, contenders, [Comparison("rate", *KINDS)], "Go, encrypted")

    for language, title in LANGUAGES.items():
        for name in _uses(False):
            contenders = {
                label: partial(wide.time_feature, lab, language, _uses(label == "secret")[name])
                for label in ("secret", "public")
            }
            yield Row("secrets", name, contenders, [Comparison("rate", "secret", "public")], title)
