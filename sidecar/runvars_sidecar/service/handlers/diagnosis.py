"""Diagnose: what `runvars doctor` prints."""

import asyncio
from collections.abc import Iterator

from runvars._version import __version__
from runvars.v1.diagnosis_pb2 import VERDICT_OK, VERDICT_PROBLEM, VERDICT_WARNING, DiagnoseResponse, Finding
from runvars_sidecar.model.limits import MIB
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.store.commit.link import Link
from runvars_sidecar.store.options import StoreOptions
from runvars_sidecar.store.redis import server_facts
from runvars_sidecar.store.redis.connection import address_text
from runvars_sidecar.store.redis.failures import FAILURES, describe

_VERDICTS = {"ok": VERDICT_OK, "warning": VERDICT_WARNING, "problem": VERDICT_PROBLEM}
_MEND_FILE = "Mend the file, which needs no restart. A new sidecar could not serve with it as it is."
_REACH = "Check that Redis runs, and the sidecar's --redis-url, password and TLS files."


async def diagnose(runtime: Runtime, call: Call) -> None:
    options, primaries = runtime.store.options, runtime.store.primaries
    collector = asyncio.create_task(asyncio.to_thread(runtime.telemetry.check_collector))
    detail = f"runvars {__version__}, namespace {options.namespace}, durability {options.durability}"
    findings = [Finding(subject="sidecar", verdict=VERDICT_OK, detail=detail)]
    findings += _credentials(runtime)
    await primaries.wait_until_tried()
    if primaries.problem is not None:
        findings.append(_finding("redis", describe(primaries.problem), _REACH, grave=True))
    links = list(primaries.links.values())
    for link, found in zip(links, await asyncio.gather(*(_check(link, options) for link in links)), strict=True):
        for finding in found:
            if len(links) > 1:
                finding.detail = f"{address_text(link.address)}: {finding.detail}"
        findings += found
    verdict, detail, remedy = await collector
    findings.append(Finding(subject="collector", verdict=_VERDICTS[verdict], detail=detail, remedy=remedy))
    call.succeed(DiagnoseResponse(findings=findings))


def _finding(subject: str, detail: str, remedy: str = "", *, grave: bool = False) -> Finding:
    verdict = VERDICT_OK if not remedy else VERDICT_PROBLEM if grave else VERDICT_WARNING
    return Finding(subject=subject, verdict=verdict, detail=detail, remedy=remedy)


def _credentials(runtime: Runtime) -> Iterator[Finding]:
    keyring = runtime.store.keyring
    keys = f"the key {keyring.first} seals, and {', '.join(keyring.keys)} can open" if keyring else ""
    for subject, file in runtime.credential_files.items():
        problem = file.problem() if file else ""
        if detail := "; ".join(filter(None, [problem, keys * (subject == "encryption")])):
            yield _finding(subject, detail, _MEND_FILE * bool(problem), grave=True)


async def _check(link: Link, options: StoreOptions) -> list[Finding]:
    where = address_text(link.address)
    try:
        facts = server_facts.parse(await link.side.ask("INFO"))
    except FAILURES as error:
        return [_finding("redis", f"{where} cannot be reached: {describe(error)}", _REACH, grave=True)]
    server, kind = server_facts.product(facts), options.connector.url.kind
    if link.problem is None:
        is_sharded = link.by_slot and not options.is_cluster
        reach = _finding("redis", f"{server} at {where} ({'shards behind one endpoint' if is_sharded else kind})")
    else:
        detail = f"{server} at {where} cannot be used: {describe(link.problem)}"
        reach = _finding("redis", detail, "Mend that cause; the sidecar reconnects by itself.", grave=True)
    return [reach, _eviction(facts), _memory(facts), _persistence(facts), _replicas(facts, link, options)]


def _eviction(facts: server_facts.Facts) -> Finding:
    risk, is_shown = server_facts.eviction_risk(facts), "maxmemory_policy" in facts
    remedy = "Set maxmemory-policy to noeviction, or live executions may vanish." * bool(risk)
    return _finding(
        "eviction", f"maxmemory-policy is {facts.get('maxmemory_policy', 'not shown')}", remedy, grave=is_shown
    )


def _memory(facts: server_facts.Facts) -> Finding:
    if (memory := server_facts.memory(facts)) is None:
        return _finding("memory", "not shown")
    used, most = memory
    limit = f" of {most / MIB:,.0f} MiB" if most else ", with no maxmemory" if "maxmemory" in facts else ""
    remedy = "Complete or delete executions, or raise maxmemory." * (0 < most < used / 0.9)
    return _finding("memory", f"{used / MIB:,.0f} MiB used{limit}", remedy, grave=used >= most)


def _persistence(facts: server_facts.Facts) -> Finding:
    if server_facts.is_durable(facts):
        return _finding("persistence", "the service logs each write before it answers")
    if "aof_enabled" not in facts:
        return _finding("persistence", "not shown", "Find out what the service keeps over a restart.")
    if facts["aof_enabled"] != "1":
        remedy = "Set appendonly yes, or a restart loses every write since the last snapshot."
        return _finding("persistence", "the append-only file is off", remedy)
    if facts.get("aof_last_write_status", "ok") != "ok":
        remedy = "Free space on Redis's disk, and read its log."
        return _finding("persistence", "the append-only file cannot be written", remedy, grave=True)
    return _finding("persistence", "the append-only file is on")


def _replicas(facts: server_facts.Facts, link: Link, options: StoreOptions) -> Finding:
    count = server_facts.online_replicas(facts)
    if server_facts.is_durable(facts):
        return _finding("replicas", f"{count} online, and answers need not wait for one")
    if server_facts.hides_replicas(facts):
        remedy = "Use --durability auto, or a failover loses acknowledged writes." * (options.durability == "none")
        return _finding("replicas", "not shown", remedy)
    if count and options.durability == "none":
        remedy = "Use --durability auto, or a failover loses acknowledged writes."
        return _finding("replicas", f"{count} online, but answers do not wait for one", remedy)
    if count:
        return _finding("replicas", f"{count} online, and answers wait for one")
    if options.durability == "replicated" or (options.durability != "none" and link.replicas.expected()):
        return _finding("replicas", "none online, and answers wait for one", "Bring a replica back.", grave=True)
    return _finding("replicas", "none", "Add one, if runs must survive the loss of Redis's machine.")
