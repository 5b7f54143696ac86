package runvars;

import com.fasterxml.jackson.core.Base64Variant;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerationException;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.core.util.JsonGeneratorDelegate;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import java.io.IOException;
import java.util.Calendar;
import java.util.Date;

/** Turns native values into JSON, and refuses what Jackson would coerce. */
final class JsonWriter {
  private static final JsonMapper MAPPER = mapper();

  private JsonWriter() {}

  static String write(Object value) {
    try {
      return MAPPER.writeValueAsString(value);
    } catch (JsonProcessingException error) {
      RunvarsException failure = RunvarsException.invalidValue("the value is not JSON: " + error.getOriginalMessage());
      failure.initCause(error);
      throw failure;
    }
  }

  private static JsonMapper mapper() {
    SimpleModule module = new SimpleModule()
        .addSerializer(RawJson.class, serializer((raw, out) -> embed(raw.json(), out)))
        .addSerializer(Value.class, serializer((value, out) -> embed(value.json(), out)))
        .addSerializer(Computed.class, refusal("a Template, Text, Expression or Jq can only be a whole operand"))
        .addSerializer(Date.class, refusal("JSON has no dates; format it as a string"))
        .addSerializer(Calendar.class, refusal("JSON has no dates; format it as a string"))
        .addKeySerializer(Object.class, serializer(JsonWriter::writeKey));
    JsonFactory factory = JsonFactory.builder()
        .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER) // Shortest digits, which Java 17's own printing is not.
        .addDecorator((unused, generator) -> new StrictGenerator(generator))
        .build();
    return JsonMapper.builder(factory).addModule(module).build();
  }

  private static void embed(String json, JsonGenerator out) throws IOException {
    // Unchecked, a fragment such as `1,"admin":true` would change the value around it.
    JsonReader.validate(json);
    out.writeRawValue(json);
  }

  private static void writeKey(Object key, JsonGenerator out) throws IOException {
    if (!(key instanceof String name)) {
      throw new JsonGenerationException("keys must be strings, not " + key.getClass().getName(), out);
    }
    out.writeFieldName(name);
  }

  private static <T> JsonSerializer<T> refusal(String message) {
    return serializer((value, out) -> {
      throw new JsonGenerationException(message, out);
    });
  }

  private static <T> JsonSerializer<T> serializer(Writing<T> writing) {
    return new JsonSerializer<>() {
      @Override
      public void serialize(T value, JsonGenerator out, SerializerProvider provider) throws IOException {
        writing.write(value, out);
      }
    };
  }

  private interface Writing<T> {
    void write(T value, JsonGenerator out) throws IOException;
  }

  private static final class StrictGenerator extends JsonGeneratorDelegate {
    StrictGenerator(JsonGenerator generator) {
      super(generator, false);
    }

    @Override
    public void writeNumber(double number) throws IOException {
      requireFinite(number);
      super.writeNumber(number);
    }

    @Override
    public void writeNumber(float number) throws IOException {
      requireFinite(number);
      super.writeNumber(number);
    }

    @Override
    public void writeArray(double[] numbers, int offset, int length) throws IOException {
      for (int index = offset; index < offset + length; index++) {
        requireFinite(numbers[index]);
      }
      super.writeArray(numbers, offset, length);
    }

    @Override
    public void writeBinary(Base64Variant variant, byte[] bytes, int offset, int length) throws IOException {
      throw new JsonGenerationException("JSON has no bytes; encode them as a string", this);
    }

    private void requireFinite(double number) throws JsonGenerationException {
      if (!Double.isFinite(number)) {
        throw new JsonGenerationException("JSON has no " + number, this);
      }
    }
  }
}
