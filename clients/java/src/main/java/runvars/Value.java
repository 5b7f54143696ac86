package runvars;

import com.fasterxml.jackson.core.type.TypeReference;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.util.Optional;

/**
 * A stored value, as exact JSON text. It can be written back as it is.
 *
 * <p>A getter never coerces, and never rounds an integer. A fraction, which is a number that is written with a point or
 * an exponent, may round to the nearest double or float. A getter throws {@link RunvarsException} with
 * {@code NUMBER_OUT_OF_RANGE} when its type cannot hold the number, and with {@code TYPE_MISMATCH} when the value is of
 * another kind.
 */
public record Value(String json) {
  /** Whether this is JSON's {@code null}. An absent variable has no {@code Value} at all. */
  public boolean isNull() {
    return json.equals("null");
  }

  /** The string that this is. */
  public String asString() {
    return required(String.class);
  }

  /** The boolean that this is. */
  public boolean asBoolean() {
    return required(boolean.class);
  }

  /** The whole number that this is. */
  public long asLong() {
    return required(long.class);
  }

  /** The double that is nearest to this fraction, or the one that is this integer. */
  public double asDouble() {
    return required(double.class);
  }

  /** The number that this is, with its decimal places. */
  public BigDecimal asDecimal() {
    return required(BigDecimal.class);
  }

  /**
   * Binds the value with Jackson. {@code Object.class} gives maps, lists, strings, booleans, null, whole numbers in
   * the smallest of Integer, Long and BigInteger, and fractions as Double.
   */
  public <T> T as(Class<T> type) {
    return JsonReader.read(json, type);
  }

  /** Binds the value to a generic type, such as {@code new TypeReference<List<Order>>() {}}. */
  public <T> T as(TypeReference<T> type) {
    return JsonReader.read(json, type.getType());
  }

  /** Like {@link #as(Class)}, but a fraction in an {@code Object} or {@code Number} is an exact BigDecimal. */
  public <T> T asExact(Class<T> type) {
    return JsonReader.readExact(json, type);
  }

  /** The same for a generic type. */
  public <T> T asExact(TypeReference<T> type) {
    return JsonReader.readExact(json, type.getType());
  }

  @Override
  public String toString() {
    return json;
  }

  static Optional<Value> unlessEmpty(String json) {
    return json.isEmpty() ? Optional.empty() : Optional.of(new Value(json));
  }

  private <T> T required(Type type) {
    if (isNull()) {
      throw JsonReader.mismatch(type);
    }
    return JsonReader.read(json, type);
  }
}
