package runvars;

import com.fasterxml.jackson.core.type.TypeReference;
import java.lang.reflect.Type;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import runvars.Options.Kind;
import runvars.v1.ApplyRequest;
import runvars.v1.Call;
import runvars.v1.CloseScopeRequest;
import runvars.v1.DefineRequest;
import runvars.v1.DeleteExecutionRequest;
import runvars.v1.EvaluateRequest;
import runvars.v1.GetExecutionRequest;
import runvars.v1.Lifecycle;
import runvars.v1.Reply;
import runvars.v1.RunTaskRequest;

/**
 * The calls of {@link Execution}, which describes each, returning futures.
 *
 * <p>One execution's requests are sent in the order made. Every failure, bad input included, comes through the future.
 * Cancelling a future withdraws its call, though a write may already have been applied. Callbacks run on the client's
 * own threads, in the caller's OpenTelemetry context, and may block.
 */
public final class AsyncExecution {
  private final Place place;
  private final Executor completions;

  AsyncExecution(Place place, Executor completions) {
    this.place = place;
    this.completions = completions;
  }

  /** The same handle with blocking calls. */
  public Execution blocking() {
    return new Execution(place);
  }

  /** See {@link Execution#id}. */
  public String id() {
    return place.id();
  }

  /** See {@link Execution#stateToken}. */
  public String stateToken() {
    return place.token().get();
  }

  /** See {@link Execution#scope}. */
  public AsyncExecution scope(String... segments) {
    return new AsyncExecution(place.inScope(segments), completions);
  }

  /** See {@link Execution#node}. */
  public AsyncExecution node(String name) {
    return new AsyncExecution(place.atNode(name), completions);
  }

  /** See {@link Execution#set}. */
  public CompletableFuture<Result> set(String name, Object value, Option... options) {
    return mutate(() -> Mutation.set(name, value), options);
  }

  /** See {@link Execution#increment(String, Option...)}. */
  public CompletableFuture<Result> increment(String name, Option... options) {
    return increment(name, 1, options);
  }

  /** See {@link Execution#increment(String, Object, Option...)}. */
  public CompletableFuture<Result> increment(String name, Object by, Option... options) {
    return mutate(() -> Mutation.increment(name, by), options);
  }

  /** See {@link Execution#append}. */
  public CompletableFuture<Result> append(String name, Object element, Option... options) {
    return mutate(() -> Mutation.append(name, element), options);
  }

  /** See {@link Execution#extend}. */
  public CompletableFuture<Result> extend(String name, Object elements, Option... options) {
    return mutate(() -> Mutation.extend(name, elements), options);
  }

  /** See {@link Execution#take(String, Option...)}. */
  public CompletableFuture<Result> take(String name, Option... options) {
    return take(name, 1, options);
  }

  /** See {@link Execution#take(String, long, Option...)}. */
  public CompletableFuture<Result> take(String name, long count, Option... options) {
    return mutate(() -> Mutation.take(name, count), options);
  }

  /** See {@link Execution#trim}. */
  public CompletableFuture<Result> trim(String name, long keep, Option... options) {
    return mutate(() -> Mutation.trim(name, keep), options);
  }

  /** See {@link Execution#merge}. */
  public CompletableFuture<Result> merge(String name, Object keys, Option... options) {
    return mutate(() -> Mutation.merge(name, keys), options);
  }

  /** See {@link Execution#delete}. */
  public CompletableFuture<Result> delete(String name, Option... options) {
    return mutate(() -> Mutation.delete(name), options);
  }

  /** See {@link Execution#apply(Mutation, Option...)}. */
  public CompletableFuture<Result> apply(Mutation mutation, Option... options) {
    return mutate(() -> mutation, options);
  }

  /** See {@link Execution#apply(List, Option...)}. */
  public CompletableFuture<List<Result>> apply(List<Mutation> mutations, Option... options) {
    return call(Kind.WRITE, options, given -> {
      ApplyRequest.Builder request = ApplyRequest.newBuilder().setContext(given.context);
      mutations.forEach(mutation -> request.addMutations(mutation.toStep()));
      return Call.newBuilder().setApply(request);
    }, reply -> reply.getApply().getResultsList().stream().map(Result::of).toList());
  }

  /** See {@link Execution#update(String, Class, UnaryOperator, Option...)}. The function runs as a callback does. */
  public <T> CompletableFuture<T> update(String name, Class<T> type, UnaryOperator<T> function, Option... options) {
    return updateAs(name, type, function, options);
  }

  /** See {@link Execution#update(String, TypeReference, UnaryOperator, Option...)}. */
  public <T> CompletableFuture<T> update(
      String name, TypeReference<T> type, UnaryOperator<T> function, Option... options) {
    return updateAs(name, type.getType(), function, options);
  }

  /** See {@link Execution#get(String, Option...)}. */
  public CompletableFuture<Optional<Value>> get(String path, Option... options) {
    return begin(Kind.GET, options, (invocation, given) ->
        fetch(invocation, given, Arrays.asList(path), snapshot -> invocation.succeed(snapshot.only(given.fallback))));
  }

  /** See {@link Execution#get(String, Class, Option...)}. */
  public <T> CompletableFuture<T> get(String path, Class<T> type, Option... options) {
    return getAs(path, type, options);
  }

  /** See {@link Execution#get(String, TypeReference, Option...)}. */
  public <T> CompletableFuture<T> get(String path, TypeReference<T> type, Option... options) {
    return getAs(path, type.getType(), options);
  }

  /** See {@link Execution#read(Option...)}. */
  public CompletableFuture<Snapshot> read(Option... options) {
    return read(List.of(), options);
  }

  /** See {@link Execution#read(List, Option...)}. */
  public CompletableFuture<Snapshot> read(List<String> paths, Option... options) {
    return begin(Kind.READ, options, (invocation, given) -> fetch(invocation, given, paths, invocation::succeed));
  }

  /** See {@link Execution#waitUntil}. A wait takes no thread, and cancelling its future ends it. */
  public CompletableFuture<WaitResult> waitUntil(String expression, Option... options) {
    return new Wait(place, completions).until(expression, options);
  }

  /** See {@link Execution#closeScope}. */
  public CompletableFuture<ClosedScope> closeScope(Option... options) {
    return call(Kind.WRITE, options,
        given -> Call.newBuilder().setCloseScope(CloseScopeRequest.newBuilder().setContext(given.context)),
        reply -> new ClosedScope(reply.getCloseScope().getRevision(), reply.getCloseScope().getReplayed()));
  }

  /** See {@link Execution#evaluate}. */
  public CompletableFuture<Value> evaluate(Object value, Option... options) {
    return evaluate(value, options, result -> result);
  }

  private <T> CompletableFuture<T> evaluate(Object value, Option[] options, Function<Value, T> finish) {
    return call(Kind.EVALUATE, options,
        given -> Call.newBuilder().setEvaluate(
            EvaluateRequest.newBuilder().setContext(given.context).setValue(Operands.of(value)).setPeek(given.peek)),
        reply -> finish.apply(new Value(reply.getEvaluate().getValueJson())));
  }

  /** See {@link Execution#render}. */
  public CompletableFuture<String> render(String template, Option... options) {
    return evaluate(new Text(template), options, Value::asString);
  }

  /** See {@link Execution#defineOnce}. */
  public <R> CompletableFuture<Definition<R>> defineOnce(String name, Object value, List<R> rows, Option... options) {
    return begin(Kind.WRITE, options,
        (invocation, given) -> variableNode(invocation, given, name, value, rows).defineOnce());
  }

  /** See {@link Execution#definePerRow}. */
  public <R> CompletableFuture<Definition<R>> definePerRow(
      String name, Object value, List<R> rows, Function<? super R, String> key, Option... options) {
    return begin(Kind.WRITE, options,
        (invocation, given) -> variableNode(invocation, given, name, value, rows).definePerRow(key));
  }

  /** See {@link Execution#setTask}. */
  public CompletableFuture<TaskResult> setTask(Object set, Option... options) {
    return task(options, request -> request.setSetJson(Operands.jq(set)));
  }

  /** See {@link Execution#finishTask}. */
  public CompletableFuture<TaskResult> finishTask(Object result, Option... options) {
    return task(options, request -> request.setResultJson(Operands.json(result)));
  }

  /** See {@link Execution#start}. */
  public CompletableFuture<ExecutionInfo> start(Option... options) {
    return lifecycle(Lifecycle.LIFECYCLE_STARTED, options);
  }

  /** See {@link Execution#pause}. */
  public CompletableFuture<ExecutionInfo> pause(Option... options) {
    return lifecycle(Lifecycle.LIFECYCLE_PAUSED, options);
  }

  /** See {@link Execution#resume}. */
  public CompletableFuture<ExecutionInfo> resume(Option... options) {
    return lifecycle(Lifecycle.LIFECYCLE_RESUMED, options);
  }

  /** See {@link Execution#fail}. */
  public CompletableFuture<ExecutionInfo> fail(Option... options) {
    return lifecycle(Lifecycle.LIFECYCLE_FAILED, options);
  }

  /** See {@link Execution#cancel}. */
  public CompletableFuture<ExecutionInfo> cancel(Option... options) {
    return lifecycle(Lifecycle.LIFECYCLE_CANCELLED, options);
  }

  /** See {@link Execution#complete}. */
  public CompletableFuture<ExecutionInfo> complete(Option... options) {
    return lifecycle(Lifecycle.LIFECYCLE_COMPLETED, options);
  }

  /** See {@link Execution#run}. Cancelling this future does not stop the work. */
  public <T> CompletableFuture<T> run(
      Function<? super AsyncExecution, ? extends CompletionStage<T>> work, Option... options) {
    return new Run(this, options).around(work);
  }

  /** See {@link Execution#describe}. */
  public CompletableFuture<ExecutionInfo> describe(Option... options) {
    return call(Kind.DESCRIBE, options,
        given -> Call.newBuilder()
            .setGetExecution(GetExecutionRequest.newBuilder().setExecution(id()).setWithInput(given.withInput)),
        reply -> ExecutionInfo.of(reply.getGetExecution()));
  }

  /**
   * See {@link Execution#fork}. It takes one of the client's threads. It does not wait for earlier calls, so chain it
   * after the writes that it must copy.
   */
  public CompletableFuture<AsyncExecution> fork(String newId, Option... options) {
    return Fork.start(place, newId, options);
  }

  /** See {@link Execution#deleteExecution}. */
  public CompletableFuture<Boolean> deleteExecution(Option... options) {
    return call(Kind.PLAIN, options,
        given -> Call.newBuilder().setDeleteExecution(DeleteExecutionRequest.newBuilder()
            .setExecution(id())
            .setStateToken(stateToken())
            .addAllScope(scopeSegments())),
        reply -> reply.getDeleteExecution().getExisted());
  }

  List<String> scopeSegments() {
    return place.context().getScopeList();
  }

  private CompletableFuture<Result> mutate(Supplier<Mutation> mutation, Option[] options) {
    return call(Kind.MUTATION, options, given -> mutation.get().toCall(given), Result::of);
  }

  private <T> CompletableFuture<T> updateAs(String name, Type type, UnaryOperator<T> function, Option[] options) {
    return begin(Kind.UPDATE, options,
        (invocation, given) -> new Update<>(place.transport(), invocation, given, name, type, function).start());
  }

  private <T> CompletableFuture<T> getAs(String path, Type type, Option[] options) {
    return begin(Kind.TYPED_GET, options, (invocation, given) -> fetch(invocation, given, Arrays.asList(path),
        snapshot -> invocation.runUsersCode(() -> { // Binding calls the type's constructor.
          if (snapshot.isMasked()) {
            JsonReader.checkHoldsMask(type, path);
          }
          String json = snapshot.require(path, given.fallback).json();
          invocation.succeed(given.decimals ? JsonReader.readExact(json, type) : JsonReader.read(json, type));
        })));
  }

  private static void fetch(Invocation<?> invocation, Options given, List<String> names, Consumer<Snapshot> then) {
    new PagedRead(invocation, given.readOf(names), then, invocation::fail).start();
  }

  private <R> VariableNode<R> variableNode(
      Invocation<Definition<R>> invocation, Options given, String name, Object value, List<R> rows) {
    DefineRequest request = DefineRequest.newBuilder()
        .setContext(given.context)
        .setName(Mutation.checkedName(name))
        .setValue(Operands.of(value))
        .build();
    return new VariableNode<>(invocation, request, rows);
  }

  private CompletableFuture<TaskResult> task(Option[] options, UnaryOperator<RunTaskRequest.Builder> task) {
    return call(Kind.TASK, options,
        given -> Call.newBuilder().setRunTask(task.apply(given.task()).setContext(given.context).setLocal(given.local)),
        reply -> TaskResult.of(reply.getRunTask()));
  }

  private CompletableFuture<ExecutionInfo> lifecycle(Lifecycle event, Option[] options) {
    return call(event == Lifecycle.LIFECYCLE_STARTED ? Kind.START : Kind.LIFECYCLE, options,
        given -> Call.newBuilder().setRecordLifecycle(given.lifecycleOf(event)),
        reply -> ExecutionInfo.of(reply.getRecordLifecycle()));
  }

  private <T> CompletableFuture<T> call(
      Kind kind, Option[] options, Function<Options, Call.Builder> request, Function<Reply, T> read) {
    return begin(kind, options, (invocation, given) -> invocation.answerWith(request.apply(given), read));
  }

  private <T> CompletableFuture<T> begin(Kind kind, Option[] options, BiConsumer<Invocation<T>, Options> begin) {
    return place.transport().start(completions, id(), place.token(), () -> place.options(kind, options), begin);
  }
}
