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
_REACH = "Check that Redis runs, and the sidecar's --redis-url, password and TLS files."


async def diagnose(runtime: Runtime, call: Call) -> None:
    options, primaries = runtime.store.options, runtime.store.primaries
    collector = asyncio.create_task(asyncio.to_thread(runtime.telemetry.check_collector))
    detail = f"runvars {__version__}, namespace {options.namespace}, durability {options.durability}"
    findings = [Finding(subject="sidecar", verdict=VERDICT_OK, detail=detail)]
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


async def _check(link: Link, options: StoreOptions) -> list[Finding]:
    where = address_text(link.address)
    try:
        facts = server_facts.parse(await link.side.ask("INFO"))
    except FAILURES as error:
        return [_finding("redis", f"{where} cannot be reached: {describe(error)}", _REACH, grave=True)]
    server = f"Valkey {facts['valkey_version']}" if "valkey_version" in facts else f"Redis {facts['redis_version']}"
    if link.problem is None:
        reach = _finding("redis", f"{server} at {where} ({options.connector.url.kind})")
    else:
        detail = f"{server} at {where} cannot be used: {describe(link.problem)}"
        reach = _finding("redis", detail, "Mend that cause; the sidecar reconnects by itself.", grave=True)
    return [reach, *_storage(facts), _replicas(facts, link, options)]


def _storage(facts: server_facts.Facts) -> Iterator[Finding]:
    remedy = "Set maxmemory-policy to noeviction, or live executions may vanish." * server_facts.may_evict(facts)
    yield _finding("eviction", f"maxmemory-policy is {facts.get('maxmemory_policy', 'not shown')}", remedy, grave=True)

    used, most = int(facts["used_memory"]), int(facts.get("maxmemory", 0))
    detail = f"{used / MIB:,.0f} MiB used" + (f" of {most / MIB:,.0f} MiB" if most else ", with no maxmemory")
    remedy = "Complete or delete executions, or raise maxmemory." * (0 < most < used / 0.9)
    yield _finding("memory", detail, remedy, grave=used >= most)

    if facts.get("aof_enabled") != "1":
        remedy = "Set appendonly yes, or a restart loses every write since the last snapshot."
        yield _finding("persistence", "the append-only file is off", remedy)
    elif facts.get("aof_last_write_status") != "ok":
        remedy = "Free space on Redis's disk, and read its log."
        yield _finding("persistence", "the append-only file cannot be written", remedy, grave=True)
    else:
        yield _finding("persistence", "the append-only file is on")


def _replicas(facts: server_facts.Facts, link: Link, options: StoreOptions) -> Finding:
    count = server_facts.online_replicas(facts)
    if count and options.durability == "none":
        remedy = "Use --durability auto, or a failover loses acknowledged writes."
        return _finding("replicas", f"{count} online, but answers do not wait for one", remedy)
    if count:
        return _finding("replicas", f"{count} online, and answers wait for one")
    if options.durability == "replicated" or (options.durability != "none" and link.replicas.expected()):
        return _finding("replicas", "none online, and answers wait for one", "Bring a replica back.", grave=True)
    return _finding("replicas", "none", "Add one, if runs must survive the loss of Redis's machine.")
