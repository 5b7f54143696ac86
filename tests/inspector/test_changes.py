"""One variable's changes, which are found without reading all of history."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from runvars import AsyncClient, Mutation
from runvars_sidecar.cli.inspector import changes
from tests.harness.inspector import Inspector
from tests.inspector.finding import ONE_BROWSER, card, rows

pytestmark = ONE_BROWSER


@pytest.mark.parametrize("seed", range(6))
def test_following_revisions_finds_what_reading_all_of_history_does(run, monkeypatch, seed):
    monkeypatch.setattr(changes, "_AROUND_A_CHANGE", 2)
    monkeypatch.setattr(changes, "_SEARCHED_AT_ONCE", 5)
    row, rng = run.scope("row"), random.Random(seed)
    steps = [
        lambda: row.set("v", {"n": 0}, local=True, reason="x" * 4000 * (seed % 2)),
        lambda: row.apply([Mutation.increment("v.n", local=True)] * 2),
        lambda: row.delete("v", local=True),
        row.close_scope,
        lambda: run.set("v", 1, reason="x" * 4000 * (seed % 2)),
    ]
    for step in rng.choices(steps, [2, 3, 1, 1, 10], k=120):
        step()
    if seed == 4:
        run = run.fork(f"{run.id}-fork", at_revision=60)
    found, before = [], None
    while not found or before:
        page = changes.changes_to(run, ("row",), "v", before, 3)
        found, before = [*found, [event.revision for event in page.events]], page.older
    events = run.history(newest_first=True)
    expected = [event.revision for event in events if any(change.scope == ("row",) for change in event.changes)]
    assert [revision for page in found for revision in page] == expected


def test_the_page_goes_on_searching_for_a_variable_of_long_ago(browser, start_sidecar, tmp_path, execution):
    sidecar = start_sidecar()

    async def fill():
        async with AsyncClient(sidecar.address) as client:
            run = client.execution(execution)
            await run.set("v", 1)
            await run.delete("v")
            for _ in range(40):
                await asyncio.gather(*[run.increment("other") for _ in range(500)])
            await run.set("v", 2)

    with ThreadPoolExecutor() as thread:  # Playwright has this thread's event loop.
        thread.submit(asyncio.run, fill()).result()
    with Inspector(tmp_path, "ui", "--address", sidecar.address) as inspector, browser.new_page() as page:
        page.goto(inspector.link)
        expect(rows(page)).not_to_have_count(0)
        page.goto(f"{inspector.origin}/#/variable?id={execution}&name=v")
        expect(rows(card(page, "Changes")).locator(".revision")).to_have_text(["@20003", "@2", "@1"])
        expect(page.get_by_role("link", name="Older")).to_have_count(0)
