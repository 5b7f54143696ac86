package scenarios;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import runvars.ClientOptions;
import runvars.Expression;
import runvars.Jq;
import runvars.Mutation;
import runvars.Option;
import runvars.RawJson;
import runvars.Template;
import runvars.Text;
import runvars.v1.Operation;
import runvars.v1.State;

/** Reads a step's fields as the client's arguments. */
record Step(JsonNode json) {
  String op() {
    return text("op");
  }

  String text(String field) {
    return json.path(field).asText();
  }

  boolean flag(String field) {
    return json.path(field).asBoolean();
  }

  RawJson raw(String field) {
    return new RawJson(text(field));
  }

  List<Step> objects(String field) {
    return json.path(field).valueStream().map(Step::new).toList();
  }

  String[] strings(String field) {
    return strings(json.path(field));
  }

  private static String[] strings(JsonNode array) {
    return array.valueStream().map(JsonNode::asText).toArray(String[]::new);
  }

  Object operand() {
    Map.Entry<String, JsonNode> operand = json.path("value").properties().iterator().next();
    String source = operand.getValue().asText();
    return switch (operand.getKey()) {
      case "native" -> parse(source);
      case "template" -> new Template(source);
      case "text" -> new Text(source);
      case "expression" -> new Expression(source);
      case "jq" -> new Jq(new RawJson(source));
      default -> new RawJson(source);
    };
  }

  Mutation mutation(Option... options) {
    Operation operation = Operation.valueOf("OPERATION_" + op().toUpperCase(Locale.ROOT));
    Object value = json.has("value") ? operand() : switch (operation) {
      case OPERATION_INCREMENT -> 1;
      case OPERATION_TAKE, OPERATION_TRIM -> json.path("count").asLong(1);
      case OPERATION_DELETE -> null;
      default -> new RawJson("");
    };
    return json.has("name_template")
        ? Mutation.of(operation, new Template(text("name_template")), value, options)
        : Mutation.of(operation, text("name"), value, options);
  }

  Option[] options(Option... more) {
    List<Option> options = new ArrayList<>(List.of(more));
    json.properties().forEach(field -> addOption(field.getKey(), field.getValue(), options::add));
    if (json.has("offset") || json.has("limit")) {
      options.add(Option.slice(json.path("offset").asLong(), json.path("limit").asLong()));
    }
    return options.toArray(Option[]::new);
  }

  private static void addOption(String field, JsonNode value, Consumer<Option> add) {
    if (value.isBoolean() && !value.asBoolean()) {
      return;
    }
    switch (field) {
      case "timeout_ms" -> add.accept(Option.timeout(millis(value)));
      case "idempotency_key" -> add.accept(Option.idempotencyKey(value.asText()));
      case "first_wins" -> add.accept(Option.firstWins());
      case "must_exist" -> add.accept(Option.mustExist());
      case "data_json" -> add.accept(Option.data(new RawJson(value.asText())));
      case "task_input_json" -> add.accept(Option.taskInput(new RawJson(value.asText())));
      case "env" -> add.accept(Option.env(map(value, text -> text)));
      case "bindings_json" -> add.accept(Option.bindings(map(value, RawJson::new)));
      case "local", "local_only" -> add.accept(Option.local());
      case "path" -> add.accept(Option.path(List.of(strings(value))));
      case "default_json" -> add.accept(Option.orElse(new RawJson(value.asText())));
      case "if_revision" -> add.accept(Option.ifRevision(value.asLong()));
      case "include_descendants" -> add.accept(Option.includeDescendants());
      case "after_child" -> add.accept(Option.afterChild(value.asText()));
      case "max_variables" -> add.accept(Option.maxVariables(value.asInt()));
      case "before_revision" -> add.accept(Option.beforeRevision(value.asLong()));
      case "max_changes" -> add.accept(Option.maxChanges(value.asInt()));
      case "peek" -> add.accept(Option.peek());
      case "at_revision" -> add.accept(Option.atRevision(value.asLong()));
      case "reason" -> add.accept(Option.reason(value.asText()));
      case "secret" -> add.accept(Option.secret());
      case "ttl_ms" -> add.accept(Option.ttl(millis(value)));
      case "keep_history_ms" -> add.accept(Option.keepHistory(millis(value)));
      case "workflow" -> add.accept(Option.workflow(value.asText()));
      case "input_json" -> add.accept(Option.input(new RawJson(value.asText())));
      case "must_be_new" -> add.accept(Option.mustBeNew());
      case "if_state" -> add.accept(Option.ifState(
          value.valueStream().map(name -> State.valueOf("STATE_" + name.asText())).toArray(State[]::new)));
      case "state" -> add.accept(Option.inState(State.valueOf("STATE_" + value.asText())));
      case "output_as_json" -> add.accept(Option.outputAs(new RawJson(value.asText())));
      case "export_as_json" -> add.accept(Option.exportAs(new RawJson(value.asText())));
      case "after_revision" -> add.accept(Option.afterRevision(value.asLong()));
      case "newest_first" -> add.accept(Option.newestFirst());
      case "labels" -> add.accept(Option.labels(map(value, text -> text)));
      case "with_input" -> add.accept(Option.withInput());
      case "filter" -> {
        add.accept(Option.changing(strings(value.path("names"))));
        add.accept(Option.inScope(strings(value.path("scope"))));
        add.accept(Option.byNode(value.path("node").asText()));
        add.accept(Option.operations(value.path("operations").valueStream()
            .map(name -> Operation.valueOf("OPERATION_" + name.asText())).toArray(Operation[]::new)));
      }
      default -> addStreamOption(field, value, add);
    }
  }

  private static void addStreamOption(String field, JsonNode value, Consumer<Option> add) {
    switch (field) {
      case "cursor" -> add.accept(Option.afterCursor(value.asText()));
      case "from_oldest" -> add.accept(Option.fromOldest());
      case "before_node" -> add.accept(Option.beforeNode(value.asText()));
      case "include_secrets" -> add.accept(Option.includeSecrets());
      case "check_only" -> add.accept(Option.checkOnly());
      default -> { }
    }
  }

  ClientOptions clientOptions() {
    ClientOptions options = new ClientOptions();
    for (Map.Entry<String, JsonNode> field : json.properties()) {
      JsonNode value = field.getValue();
      switch (field.getKey()) {
        case "address" -> options.address(value.asText());
        case "timeout_ms" -> options.timeout(millis(value));
        case "caller" -> options.caller(value.asText());
        case "token_file" -> options.tokenFile(Path.of(value.asText()));
        case "tls" -> options.tls(value.asBoolean());
        case "tls_ca_file" -> options.tlsCaFile(Path.of(value.asText()));
        case "client_cert_file" -> options.clientCertFile(Path.of(value.asText()));
        case "client_key_file" -> options.clientKeyFile(Path.of(value.asText()));
        default -> { }
      }
    }
    return options;
  }

  private static Duration millis(JsonNode number) {
    return Duration.ofMillis(number.asLong());
  }

  private static <T> Map<String, T> map(JsonNode object, Function<String, T> convert) {
    Map<String, T> map = new LinkedHashMap<>();
    object.forEachEntry((name, value) -> map.put(name, convert.apply(value.asText())));
    return map;
  }

  private static Object parse(String source) {
    try {
      return source.equals("NaN") ? Double.NaN : Driver.JSON.readValue(source, Object.class);
    } catch (JsonProcessingException error) {
      throw new UncheckedIOException(error);
    }
  }
}
