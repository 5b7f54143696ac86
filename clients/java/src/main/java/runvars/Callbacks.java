package runvars;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Runs users' callbacks so that one which blocks holds up no other.
 *
 * <p>A plain cached pool does that too, but wakes a thread for each task. Here one thread works through a frame's
 * replies, and before each makes sure that one other is on its way to take over the rest.
 */
final class Callbacks implements Executor {
  private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
  private final AtomicBoolean reliefIsComing = new AtomicBoolean();
  private final Executor threads = Executors.newCachedThreadPool(work -> {
    Thread thread = new Thread(work, "runvars-callback");
    thread.setDaemon(true);
    return thread;
  });

  @Override
  public void execute(Runnable task) {
    tasks.add(task);
    callRelief();
  }

  private void callRelief() {
    if (!tasks.isEmpty() && reliefIsComing.compareAndSet(false, true)) {
      threads.execute(this::work);
    }
  }

  private void work() {
    reliefIsComing.set(false);
    for (Runnable task = tasks.poll(); task != null; task = tasks.poll()) {
      callRelief();
      task.run();
      Thread.interrupted(); // One callback's interrupt is not the next one's.
    }
  }
}
