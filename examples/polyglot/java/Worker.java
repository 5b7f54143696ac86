import static runvars.Option.idempotencyKey;
import static runvars.Option.local;

import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.Context;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import runvars.AsyncExecution;
import runvars.Client;
import runvars.Execution;

/** Prices one shard of an execution's orders: {@code Worker EXECUTION SHARD SHARDS}. */
public final class Worker {
  record Order(String id, long cents) {}

  private Worker() {}

  /** Works under the trace that TRACEPARENT names. */
  public static void main(String[] arguments) {
    Context parent = W3CTraceContextPropagator.getInstance()
        .extract(Context.root(), System.getenv(), (variables, field) -> variables.get(field.toUpperCase(Locale.ROOT)));
    parent.wrap(() -> work(arguments[0], Integer.parseInt(arguments[1]), Integer.parseInt(arguments[2]))).run();
  }

  private static void work(String execution, int shard, int shards) {
    try (Client client = new Client()) {
      Execution run = client.execution(execution);
      Order[] orders = run.get("orders").orElseThrow().as(Order[].class);
      CompletableFuture.allOf(IntStream.range(0, orders.length)
          .filter(index -> index % shards == shard)
          .mapToObj(index -> price(run.async(), orders[index]))
          .toArray(CompletableFuture<?>[]::new)).join();
    }
  }

  /** The keys make it safe to run a shard again. */
  private static CompletableFuture<Void> price(AsyncExecution run, Order order) {
    AsyncExecution row = run.scope("rows", order.id()).node("price");
    return CompletableFuture.allOf(
        row.set("handled_by", "java", local(), idempotencyKey("handled")),
        row.increment("processed", idempotencyKey("count")),
        row.increment("revenue_cents", order.cents(), idempotencyKey("revenue")),
        row.append("done", order.id(), idempotencyKey("done")));
  }
}
