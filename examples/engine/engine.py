"""A small engine that prices and books rows, and keeps all of its progress in runvars."""

import argparse
import asyncio
import signal
from decimal import Decimal

from runvars import AsyncClient, AsyncExecution, Expression, Mutation

BATCH = 500


def orders(count: int) -> list[dict[str, int]]:
    """Stands in for a source that gives the same rows on every attempt."""
    return [{"id": n, "quantity": n % 5 + 1, "unit_cents": n % 997 + 1} for n in range(count)]


async def book(row: AsyncExecution, cents: int, die_at: int | None) -> None:
    """Add a row to the totals and mark it booked: all or nothing, and once however often it is called."""
    processed, _, _ = await row.node("book").apply(
        [
            Mutation.increment("processed"),
            Mutation.increment("revenue", Decimal(cents).scaleb(-2)),
            Mutation.set("booked", True, local=True),
        ],
        idempotency_key="book",
    )
    if processed.value == die_at:
        signal.raise_signal(signal.SIGKILL)


async def main(execution: str, count: int, die_at: int | None) -> None:
    """Start or resume a run, book the rows that it has not booked, and complete it."""
    async with AsyncClient() as client, client.run(execution, workflow="orders", keep_history="1h") as run:
        await run.node("fee").define("fee_cents", 30)
        rows = run.scope("rows")

        held = await rows.read("booked", local_only=True, include_descendants=True)
        booked = {variable.scope[-1] for variable in held.variables}
        left = [order for order in orders(count) if str(order["id"]) not in booked]
        print(f"{len(booked)} booked, {len(left)} to go", flush=True)

        price = Expression("row.quantity * row.unit_cents + vars.fee_cents")
        for start in range(0, len(left), BATCH):
            batch = left[start : start + BATCH]
            priced = await rows.node("price").define_per_row("cents", price, batch, key="id")
            if priced.errors:
                raise ValueError(f"row {priced.errors[0].key}: {priced.errors[0].message}")
            amounts = zip(priced.rows, priced.values, strict=True)
            await asyncio.gather(*(book(rows.scope(order["id"]), cents, die_at) for order, cents in amounts))

        print("processed", await run.get("processed"), "revenue", await run.get("revenue", decimals=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("execution", help="the run's id; give it again to resume")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--die-at", type=int, metavar="N", help="take a SIGKILL when the counter reaches N")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.execution, arguments.rows, arguments.die_at))
