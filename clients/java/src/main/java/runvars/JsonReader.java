package runvars;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.exc.InputCoercionException;
import com.fasterxml.jackson.core.io.NumberOutput;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.cfg.CoercionAction;
import com.fasterxml.jackson.databind.cfg.CoercionInputShape;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.type.LogicalType;
import java.io.IOException;
import java.lang.reflect.Array;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.function.Function;
import runvars.v1.ErrorReason;

/** Turns JSON into native values without changing a number or a type. */
final class JsonReader {
  private static final JsonMapper MAPPER = mapper();

  private JsonReader() {}

  static <T> T read(String json, Type type) {
    try {
      return MAPPER.readValue(json, MAPPER.constructType(type));
    } catch (JsonProcessingException error) {
      RunvarsException failure = error instanceof InputCoercionException
              || error.getCause() instanceof InputCoercionException
          ? new RunvarsException(ErrorReason.ERROR_REASON_NUMBER_OUT_OF_RANGE,
              type.getTypeName() + " cannot hold a number of this value exactly; read it as BigDecimal")
          : mismatch(type);
      failure.initCause(error);
      throw failure;
    }
  }

  static RunvarsException mismatch(Type type) {
    return new RunvarsException(
        ErrorReason.ERROR_REASON_TYPE_MISMATCH, "the value cannot be read as " + type.getTypeName());
  }

  /** Throws unless the text is exactly one JSON value. */
  static void validate(String json) throws IOException {
    MAPPER.readValue(json, Object.class);
  }

  private static JsonMapper mapper() {
    SimpleModule numbers = new SimpleModule();
    exact(numbers, Byte.class, byte.class, text -> new BigDecimal(text).byteValueExact());
    exact(numbers, Short.class, short.class, text -> new BigDecimal(text).shortValueExact());
    exact(numbers, Integer.class, int.class, text -> new BigDecimal(text).intValueExact());
    exact(numbers, Long.class, long.class, text -> new BigDecimal(text).longValueExact());
    exact(numbers, Float.class, float.class, JsonReader::exactFloat);
    exact(numbers, Double.class, double.class, JsonReader::exactDouble);
    numbers.addDeserializer(BigInteger.class, new ExactNumber<>(BigInteger.class, JsonReader::exactInteger));

    // The sidecar's limits bound these, and its operator may raise them.
    StreamReadConstraints lengths = StreamReadConstraints.builder()
        .maxStringLength(Integer.MAX_VALUE)
        .maxNameLength(Integer.MAX_VALUE)
        .maxNumberLength(Integer.MAX_VALUE)
        .build();
    return JsonMapper.builder(JsonFactory.builder().streamReadConstraints(lengths).build())
        .addModule(numbers)
        .enable(
            DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS,
            DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES,
            DeserializationFeature.FAIL_ON_NUMBERS_FOR_ENUMS,
            DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
        .disable(DeserializationFeature.ACCEPT_FLOAT_AS_INT, DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
        .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
        .disable(MapperFeature.ALLOW_COERCION_OF_SCALARS)
        .withCoercionConfig(LogicalType.Textual, strings -> strings
            .setCoercion(CoercionInputShape.Integer, CoercionAction.Fail)
            .setCoercion(CoercionInputShape.Float, CoercionAction.Fail)
            .setCoercion(CoercionInputShape.Boolean, CoercionAction.Fail))
        .build();
  }

  /** Replaces Jackson's readers of a number type and its arrays, which round fractions and wrap bytes. */
  @SuppressWarnings("unchecked") // An array class has no generic type to check against.
  private static <T> void exact(SimpleModule module, Class<T> boxed, Class<T> primitive, Function<String, T> parse) {
    module.addDeserializer(boxed, new ExactNumber<>(boxed, parse));
    module.addDeserializer(primitive, new ExactNumber<>(primitive, parse));
    module.addDeserializer((Class<Object>) primitive.arrayType(), new JsonDeserializer<Object>() {
      @Override
      public Object deserialize(JsonParser parser, DeserializationContext context) throws IOException {
        Object[] elements = (Object[]) context.readValue(parser, boxed.arrayType());
        Object array = Array.newInstance(primitive, elements.length);
        for (int index = 0; index < elements.length; index++) {
          if (elements[index] == null) {
            return context.reportInputMismatch(primitive, "null is not a number");
          }
          Array.set(array, index, elements[index]);
        }
        return array;
      }
    });
  }

  private static BigInteger exactInteger(String text) {
    BigDecimal number = new BigDecimal(text).stripTrailingZeros();
    // toBigIntegerExact alone would first compute the power of ten in 1e-999999999.
    if (number.scale() > 0) {
      throw new ArithmeticException();
    }
    return number.toBigInteger();
  }

  private static double exactDouble(String text) {
    double nearest = Double.parseDouble(text);
    requireSameDigits(text, nearest, NumberOutput.toString(nearest, true));
    return nearest;
  }

  private static float exactFloat(String text) {
    float nearest = Float.parseFloat(text);
    requireSameDigits(text, nearest, NumberOutput.toString(nearest, true));
    return nearest;
  }

  /** A binary fraction holds a number if it prints as that number, in its shortest form or at as many digits. */
  private static void requireSameDigits(String text, double nearest, String shortest) {
    BigDecimal number = new BigDecimal(text);
    MathContext digits = new MathContext(number.stripTrailingZeros().precision(), RoundingMode.HALF_EVEN);
    if (Double.isInfinite(nearest)
        || new BigDecimal(shortest).compareTo(number) != 0 && new BigDecimal(nearest, digits).compareTo(number) != 0) {
      throw new ArithmeticException();
    }
  }

  private static final class ExactNumber<T> extends JsonDeserializer<T> {
    private final Class<T> type;
    private final Function<String, T> parse;

    ExactNumber(Class<T> type, Function<String, T> parse) {
      this.type = type;
      this.parse = parse;
    }

    @Override
    public T deserialize(JsonParser parser, DeserializationContext context) throws IOException {
      if (!parser.currentToken().isNumeric()) {
        return context.reportInputMismatch(type, "expected a number");
      }
      try {
        return parse.apply(parser.getText());
      } catch (ArithmeticException | NumberFormatException inexact) {
        throw new InputCoercionException(parser, type + " cannot hold the number", parser.currentToken(), type);
      }
    }

    @Override
    public T getNullValue(DeserializationContext context) throws JsonMappingException {
      return type.isPrimitive() ? context.reportInputMismatch(type, "null is not a number") : null;
    }
  }
}
