package runvars;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static runvars.v1.ErrorReason.ERROR_REASON_INVALID_VALUE;
import static runvars.v1.ErrorReason.ERROR_REASON_NUMBER_OUT_OF_RANGE;
import static runvars.v1.ErrorReason.ERROR_REASON_TYPE_MISMATCH;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.DoubleNode;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import runvars.v1.ErrorReason;

class ValueTest {
  record Item(String name, long count, double price) {}

  @Test
  void numbersArriveExactly() {
    assertEquals(9007199254740993L, new Value("9007199254740993").asLong());
    assertEquals(2, new Value("2.0").asLong());
    assertEquals(0.1, new Value("0.10").asDouble());
    assertEquals(-0.0, new Value("-0.0").asDouble());
    assertEquals(Double.MIN_VALUE, new Value("5e-324").asDouble());
    assertEquals(new BigDecimal("1.10"), new Value("1.10").asDecimal());
    assertArrayEquals(new double[] {1, 0.5}, new Value("[1,0.5]").as(double[].class));
    assertEquals(
        List.of(1, BigInteger.TEN.pow(30), new BigDecimal("1.10")),
        new Value("[1," + BigInteger.TEN.pow(30) + ",1.10]").asExact(Object.class));
    assertEquals("[1.10]", Operands.json(new Value("[1.10]").as(JsonNode.class)));
  }

  @Test
  void aFractionIsTheNearestDoubleWhateverItsDigits() {
    Map.of("65.27000000000000004", 65.27, "3.0", 3.0, "1E2", 100.0, "1e-400", 0.0).forEach((text, nearest) -> {
      assertEquals(nearest, new Value(text).asDouble());
      assertEquals(nearest.floatValue(), new Value(text).as(float.class));
      assertEquals(nearest, new Value(text).as(Number.class));
      assertArrayEquals(new double[] {nearest}, new Value("[" + text + "]").as(double[].class));
      assertEquals(nearest, new Value("{\"name\":\"a\",\"count\":1,\"price\":" + text + "}").as(Item.class).price());
      assertEquals(
          Map.of("a", List.of(nearest, 7, 9007199254740993L, BigInteger.TEN.pow(30))),
          new Value("{\"a\":[" + text + ",7,9007199254740993," + BigInteger.TEN.pow(30) + "]}").as(Object.class));
      assertEquals(new BigDecimal(text), new Value(text).asDecimal());
      assertEquals(new BigDecimal(text), new Value(text).asExact(Object.class));
    });
  }

  @Test
  void aTypeThatCannotHoldANumberSaysSo() {
    assertRefused(ERROR_REASON_NUMBER_OUT_OF_RANGE,
        () -> new Value("9007199254740993").asDouble(),
        () -> new Value("1e400").asDouble(),
        () -> new Value("[1e400]").as(Object.class),
        () -> new Value("9223372036854775808").asLong(),
        () -> new Value("1.5").asLong(),
        () -> new Value("1e-999999999").as(BigInteger.class),
        () -> new Value("200").as(byte.class),
        () -> new Value("16777217").as(float.class),
        () -> new Value("1e300").as(float.class),
        () -> new Value("[9007199254740993]").as(double[].class),
        () -> new Value("[0.5]").as(new TypeReference<List<Integer>>() {}),
        () -> new Value("{\"name\":\"a\",\"count\":1,\"price\":9007199254740993}").as(Item.class));
  }

  @Test
  void noTypeIsCoercedToAnother() {
    assertRefused(ERROR_REASON_TYPE_MISMATCH,
        () -> new Value("\"7\"").asLong(),
        () -> new Value("\"7\"").asDecimal(),
        () -> new Value("7").asString(),
        () -> new Value("1").asBoolean(),
        () -> new Value("null").asString(),
        () -> new Value("[null]").as(long[].class),
        () -> new Value("{\"name\":\"a\",\"count\":null,\"price\":1}").as(Item.class));
    assertNull(new Value("null").as(String.class));
  }

  @Test
  void anyLongOrFiniteDoubleComesBackAsItWent() {
    Random random = new Random(7);
    for (int round = 0; round < 2000; round++) {
      double price = Double.longBitsToDouble(random.nextLong());
      Item item = new Item("\"\0\ud83d\ude00", random.nextLong(), Double.isFinite(price) ? price : 0);
      assertEquals(item, new Value(Operands.json(item)).as(Item.class));
    }
  }

  @Test
  void whatJsonCannotHoldIsRefusedAtAnyDepth() {
    List<Object> cycle = new ArrayList<>();
    cycle.add(cycle);
    List<Object> values = List.of(Double.NaN, Float.NEGATIVE_INFINITY, new double[] {Double.NaN},
        new float[] {Float.NaN}, new DoubleNode(Double.NaN), new byte[1], Map.of(1, "a"), new Date(0), Instant.EPOCH,
        new Object(), "\ud800", Map.of("\ud800", 1), new RawJson(""), cycle);
    for (Object value : values) {
      assertRefused(ERROR_REASON_INVALID_VALUE, () -> Operands.of(value), () -> Operands.of(Map.of("inside", value)));
    }
  }

  @Test
  void onlyAWholeOperandIsEvaluated() {
    assertEquals("{{ vars.x }}", Operands.of("{{ vars.x }}").getStringValue());
    assertEquals("{{ vars.x }}", Operands.of(new Template("{{ vars.x }}")).getTemplate());
    assertRefused(ERROR_REASON_INVALID_VALUE, () -> Operands.of(List.of(new Template("{{ vars.x }}"))));
  }

  @Test
  void rawJsonInsideAValueIsKeptButCannotReshapeIt() {
    assertEquals("[1.10,{}]", Operands.json(List.of(new RawJson("1.10"), new Value("{}"))));
    assertRefused(ERROR_REASON_INVALID_VALUE, () -> Operands.json(Map.of("a", new RawJson("1,\"admin\":true"))));
  }

  private static void assertRefused(ErrorReason reason, Executable... attempts) {
    for (int index = 0; index < attempts.length; index++) {
      String which = "attempt " + index;
      assertEquals(reason, assertThrows(RunvarsException.class, attempts[index], which).reason(), which);
    }
  }
}
