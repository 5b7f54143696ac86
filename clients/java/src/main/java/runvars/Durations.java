package runvars;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Durations as people type them and as protobuf carries them. */
final class Durations {
  static final String TIMEOUT_RULE = "must be above 0 and at most 3650 days";

  private static final Duration LONGEST = Duration.ofDays(3650);
  private static final Pattern PART = Pattern.compile("\\G([0-9]{1,9}(?:\\.[0-9]{1,9})?) ?(ms|[dhms]) ?");
  private static final Map<String, Integer> MILLIS =
      Map.of("ms", 1, "s", 1000, "m", 60_000, "h", 3_600_000, "d", 86_400_000);

  private Durations() {}

  /** Reads text such as {@code 500ms} or {@code 1m30s}, to the millisecond. */
  static Optional<Duration> parse(String text) {
    String typed = text.strip().toLowerCase(Locale.ROOT);
    Duration total = Duration.ZERO;
    for (Matcher part = PART.matcher(typed); part.find(); ) {
      BigDecimal unit = BigDecimal.valueOf(MILLIS.get(part.group(2)));
      total = total.plusMillis(new BigDecimal(part.group(1)).multiply(unit).longValue());
      if (part.end() == typed.length()) {
        return Optional.of(total);
      }
    }
    return Optional.empty();
  }

  static boolean isTimeout(Duration timeout) {
    return timeout.compareTo(Duration.ZERO) > 0 && timeout.compareTo(LONGEST) <= 0;
  }

  static com.google.protobuf.Duration toProto(Duration duration) {
    if (duration.isNegative()) {
      throw RunvarsException.invalidRequest("a duration must not be negative, but is " + duration);
    }
    return com.google.protobuf.Duration.newBuilder()
        .setSeconds(duration.getSeconds())
        .setNanos(duration.getNano())
        .build();
  }
}
