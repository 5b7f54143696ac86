// Prices this worker's share of the orders: node worker.mjs EXECUTION SHARD SHARDS

import { context, defaultTextMapGetter, ROOT_CONTEXT } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { Client, type Execution } from "runvars";

interface Order {
  id: string;
  cents: number;
}

/** Each write has a key, so a worker that is run again counts nothing twice. */
async function price(run: Execution, order: Order): Promise<void> {
  const row = run.scope("rows", order.id).node("price");
  await row.set("handled_by", "typescript", { local: true, idempotencyKey: "handled" });
  await row.increment("processed", 1, { idempotencyKey: "count" });
  await row.increment("revenue_cents", order.cents, { idempotencyKey: "revenue" });
  await row.append("done", order.id, { idempotencyKey: "done" });
}

const [execution, shard, shards] = process.argv.slice(2);
if (!execution || !shard || !shards) throw new Error("usage: worker EXECUTION SHARD SHARDS");

// A service would get both of these from its OpenTelemetry SDK.
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
const carrier = { traceparent: process.env.TRACEPARENT };
const parent = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, carrier, defaultTextMapGetter);

await using client = new Client();
await context.with(parent, async () => {
  const run = client.execution(execution);
  const orders = (await run.get("orders")) as Order[] | undefined;
  if (!orders) throw new Error("The execution has no variable named orders.");
  const mine = orders.filter((_, index) => index % Number(shards) === Number(shard));
  await Promise.all(mine.map((order) => price(run, order)));
});
