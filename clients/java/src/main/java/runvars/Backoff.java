package runvars;

import java.util.concurrent.ThreadLocalRandom;

/** Jittered pauses that grow from 10 ms to 1 s. */
final class Backoff {
  private static final long FIRST_MILLIS = 10;
  private static final long LONGEST_MILLIS = 1000;

  private long floor = FIRST_MILLIS;

  long nextMillis() {
    long pause = ThreadLocalRandom.current().nextLong(floor, 2 * floor + 1);
    floor = Math.min(2 * floor, LONGEST_MILLIS / 2);
    return pause;
  }

  void reset() {
    floor = FIRST_MILLIS;
  }
}
