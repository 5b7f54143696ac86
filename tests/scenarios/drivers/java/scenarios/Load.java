package scenarios;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.opentelemetry.context.Context;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import runvars.RunvarsException;
import runvars.v1.CallContext;
import runvars.v1.IncrementRequest;
import runvars.v1.Operand;
import runvars.v1.ReadRequest;
import runvars.v1.SetRequest;
import runvars.v1.Target;
import runvars.v1.VariableServiceGrpc;
import runvars.v1.VariableServiceGrpc.VariableServiceBlockingStub;

/** The load step. Each caller is a thread that makes blocking calls, on the client or on the stock stub. */
final class Load {
  private static final String NUMBER = "{i}";

  private final Step load;
  private final Step step;
  private final int executions;
  private final AtomicLong begun = new AtomicLong();
  private final AtomicReference<RuntimeException> firstError = new AtomicReference<>();
  private final Map<String, Integer> failures = new ConcurrentHashMap<>();

  Load(Step load) {
    this.load = load;
    this.step = new Step(load.json().get("step"));
    this.executions = load.json().path("executions").asInt();
  }

  Object run(Function<Step, Supplier<Object>> onClient, String address) {
    if (!load.flag("stub")) {
      return measure(calls(onClient));
    }
    ManagedChannel channel = Grpc.newChannelBuilder(address, InsecureChannelCredentials.create()).build();
    try {
      VariableServiceBlockingStub stub = VariableServiceGrpc.newBlockingStub(channel);
      return measure(calls(numbered -> onStub(stub, numbered)));
    } finally {
      channel.shutdownNow();
    }
  }

  private LongFunction<Supplier<Object>> calls(Function<Step, Supplier<Object>> prepare) {
    if (step.json().toString().contains(NUMBER)) {
      return number -> prepare.apply(numbered(number));
    }
    List<Supplier<Object>> calls =
        LongStream.range(0, Math.max(1, executions)).mapToObj(this::numbered).map(prepare).toList();
    return number -> calls.get((int) (number % calls.size()));
  }

  private Step numbered(long number) {
    String digits = Long.toString(number);
    ObjectNode copy = Driver.JSON.createObjectNode().setAll((ObjectNode) step.json());
    for (String field : List.of("name", "idempotency_key")) {
      if (copy.has(field)) {
        copy.put(field, step.text(field).replace(NUMBER, digits));
      }
    }
    ArrayNode scope = copy.putArray("scope");
    for (String segment : step.strings("scope")) {
      scope.add(segment.replace(NUMBER, digits));
    }
    if (executions > 0) {
      copy.put("execution", step.text("execution") + "-" + number % executions);
    }
    return new Step(copy);
  }

  private Object measure(LongFunction<Supplier<Object>> calls) {
    Executor threads = Context.current().wrap((Executor) caller -> new Thread(caller).start());
    long start = System.nanoTime();
    List<CompletableFuture<LongStream>> callers = IntStream.range(0, load.json().path("callers").asInt(1))
        .mapToObj(caller -> CompletableFuture.supplyAsync(() -> keepCalling(calls, start), threads))
        .toList();
    callers.forEach(CompletableFuture::join);
    double seconds = (System.nanoTime() - start) / 1e9;
    if (firstError.get() != null) {
      throw firstError.get();
    }
    long[] nanos = callers.stream().flatMapToLong(CompletableFuture::join).sorted().toArray();
    return Map.of(
        "count", nanos.length, "seconds", seconds, "failures", failures,
        "p50_ms", millis(nanos, 50), "p99_ms", millis(nanos, 99));
  }

  /** One caller's loop. Returns how long each of its calls took. */
  private LongStream keepCalling(LongFunction<Supplier<Object>> calls, long start) {
    long count = load.json().path("count").asLong(Long.MAX_VALUE);
    double nanos = load.json().path("seconds").asDouble(Double.POSITIVE_INFINITY) * 1e9;
    LongStream.Builder latencies = LongStream.builder();
    try {
      for (long number = begun.getAndIncrement(); number < count; number = begun.getAndIncrement()) {
        long before = System.nanoTime();
        if (before - start >= nanos || firstError.get() != null) {
          break;
        }
        call(calls.apply(number));
        latencies.add(System.nanoTime() - before);
      }
    } catch (RuntimeException error) {
      firstError.compareAndSet(null, error);
    }
    return latencies.build();
  }

  private void call(Supplier<Object> call) {
    try {
      call.get();
    } catch (RunvarsException error) {
      if (!load.flag("count_failures")) {
        throw error;
      }
      failures.merge(error.reason().name().replace("ERROR_REASON_", ""), 1, Integer::sum);
    }
  }

  private static double millis(long[] sortedNanos, long percentile) {
    return sortedNanos.length == 0 ? 0 : sortedNanos[(int) (sortedNanos.length * percentile / 100)] / 1e6;
  }

  private static Supplier<Object> onStub(VariableServiceBlockingStub stub, Step step) {
    CallContext context = CallContext.newBuilder()
        .setExecution(step.text("execution"))
        .addAllScope(List.of(step.strings("scope")))
        .setNode(step.text("node"))
        .setIdempotencyKey(step.text("idempotency_key"))
        .build();
    Target target = Target.newBuilder().setName(step.text("name")).setLocal(step.flag("local")).build();
    Operand value = Operand.newBuilder().setJson(step.json().at("/value/json").asText("1")).build();
    return switch (step.op()) {
      case "increment" -> () ->
          stub.increment(IncrementRequest.newBuilder().setContext(context).setVariable(target).setBy(value).build());
      case "set" -> () ->
          stub.set(SetRequest.newBuilder().setContext(context).setVariable(target).setValue(value).build());
      case "get" -> () -> stub.read(ReadRequest.newBuilder().setContext(context).addNames(target.getName()).build());
      default -> throw new IllegalArgumentException("the stub has no step " + step.op());
    };
  }
}
