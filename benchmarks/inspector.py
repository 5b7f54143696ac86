"""How long the inspector takes to show a large run. `python -m benchmarks.inspector` prints the times."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from runvars import AsyncClient, Expression
from tests.harness.inspector import Inspector, chromium
from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar

ROWS, EVENTS, AT_ONCE, TRIES = 50_000, 100_000, 500, 5
# What is opened, its URL, and an element that shows that all of it has come.
VIEWS = [
    ("A run of 50,000 rows", "run?id=rows", ".scope .scope .variable"),
    ("The same, at its middle revision", f"run?id=rows&at={ROWS // AT_ONCE // 2}", ".scope .scope .variable"),
    ("A run of 100,000 events", "run?id=events", ".variable"),
    ("The same, 1,000 revisions back", f"run?id=events&at={EVENTS - 1000}", ".variable"),
    ("The same, at its first revision", "run?id=events&at=1", ".variable"),
    ("Its counter, which changes in nearly every event", "variable?id=events&name=processed", ".plot"),
    ("Its variable that changed only in the first", "variable?id=events&name=setting", ".lines"),
    ("Its variable that was made only in the last", "variable?id=events&name=result", ".lines"),
]


async def fill(address):
    async with AsyncClient(address, caller="worker-1") as client:
        rows, events = client.execution("rows").scope("rows").node("price"), client.execution("events")
        for first in range(0, ROWS, AT_ONCE):
            batch = [{"id": number} for number in range(first, first + AT_ONCE)]
            await rows.define_per_row("price", Expression("row.id * 3"), batch, key="id")
        await events.set("setting", 1)
        for first in range(1, EVENTS - 1, AT_ONCE):
            numbers = range(first, min(first + AT_ONCE, EVENTS - 1))
            await asyncio.gather(*[events.node(f"step-{number % 4}").increment("processed") for number in numbers])
        await events.set("result", 1)
        assert (await anext(events.history())).revision == 1, "history was trimmed"


def seconds_to_open(page, url, sign):
    """From asking for the URL until the page has drawn all that it asked for, but for a search of older history."""
    started = time.perf_counter()
    page.goto(url)
    drawn = f"main:is([aria-busy=false], :has(.searching)) {sign}"
    page.wait_for_function("drawn => document.querySelector(drawn)", arg=drawn)
    return time.perf_counter() - started


def from_the_list(page, url, sign):
    seconds_to_open(page, url.partition("#")[0] + "#/", "tbody")
    return seconds_to_open(page, url, sign)


def in_a_new_tab(page, url, sign):
    with page.context.new_page() as tab:
        return seconds_to_open(tab, url, sign)


def main():
    with (
        tempfile.TemporaryDirectory() as name,
        RedisServer(Path(name, "redis")) as redis,
        Sidecar(Path(name, "sidecar"), redis.url) as sidecar,
        Inspector(Path(name), "ui", "--address", sidecar.address) as inspector,
    ):
        asyncio.run(fill(sidecar.address))
        with chromium() as browser:
            page = browser.new_context().new_page()
            seconds_to_open(page, inspector.link, "tbody")
            print("| Opening | From the list | In a new tab |\n|---|---|---|")
            for title, view, sign in VIEWS:
                cells = [title]
                for way in (from_the_list, in_a_new_tab):
                    times = [way(page, f"{inspector.origin}/#/{view}", sign) for _ in range(TRIES)]
                    cells.append(f"{statistics.median(times):.2f} s ({max(times):.2f})")
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
