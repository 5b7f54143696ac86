package runvars;

import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** A lazy stream over a paged call. A page is fetched only when the one before it is used up. */
final class Pages<T> extends Spliterators.AbstractSpliterator<T> {
  record Page<T>(List<T> items, String nextToken) {}

  private final Function<String, Page<T>> fetch;
  private Iterator<T> items = Collections.emptyIterator();
  private String token = "";
  private boolean hasMore = true;

  private Pages(Function<String, Page<T>> fetch) {
    super(Long.MAX_VALUE, Spliterator.ORDERED | Spliterator.NONNULL);
    this.fetch = fetch;
  }

  static <T> Stream<T> stream(Function<String, Page<T>> fetch) {
    return StreamSupport.stream(new Pages<>(fetch), false);
  }

  @Override
  public boolean tryAdvance(Consumer<? super T> action) {
    while (!items.hasNext()) {
      if (!hasMore) {
        return false;
      }
      Page<T> page = fetch.apply(token);
      items = page.items().iterator();
      token = page.nextToken();
      hasMore = !token.isEmpty();
    }
    action.accept(items.next());
    return true;
  }
}
