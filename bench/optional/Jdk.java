// Usage: java Jdk.java POOL ROW THREADS TASKS
//
// Does the work of one of the comparison's rows until the JIT has settled,
// checks each result, and prints the median of three more runs.

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.Future;
import java.util.concurrent.RecursiveAction;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

final class Jdk {
  // Each thread counts its tasks on a cache line of its own.
  private static final List<AtomicLongArray> counts = new CopyOnWriteArrayList<>();
  private static final int MIDDLE = 16;

  private static AtomicLongArray newCount() {
    AtomicLongArray count = new AtomicLongArray(2 * MIDDLE);
    counts.add(count);
    return count;
  }

  private static final class PlainWorker extends Thread {
    final AtomicLongArray count = newCount();

    PlainWorker(Runnable body) {
      super(body);
    }
  }

  private static final class StealingWorker extends ForkJoinWorkerThread {
    final AtomicLongArray count = newCount();

    StealingWorker(ForkJoinPool pool) {
      super(pool);
    }
  }

  private static void countTask() {
    Thread self = Thread.currentThread();
    AtomicLongArray count =
        self instanceof StealingWorker worker ? worker.count : ((PlainWorker) self).count;
    count.setRelease(MIDDLE, count.getPlain(MIDDLE) + 1);
  }

  private static long total() {
    return counts.stream().mapToLong(count -> count.get(MIDDLE)).sum();
  }

  private static double checked(double figure, long result, long expected) {
    if (result != expected)
      throw new AssertionError(result + " is not " + expected);
    return figure;
  }

  private static double since(long start) {
    return System.nanoTime() - start;
  }

  private static double median(double[] values) {
    Arrays.sort(values);
    return values[values.length / 2];
  }

  private static double execute(ExecutorService pool, int producers, int tasks) throws Exception {
    int each = tasks / producers;
    long expected = total() + (long) each * producers;
    Runnable produce = () -> {
      for (int i = 0; i < each; ++i) pool.execute(Jdk::countTask);
    };
    long start = System.nanoTime();
    Thread other = new Thread(produce);
    if (producers > 1)
      other.start();
    produce.run();
    other.join();
    while (total() < expected) LockSupport.parkNanos(20_000);
    return checked(since(start) / tasks, total(), expected);
  }

  private static Future<Long> echo(ExecutorService pool, long value) {
    return pool.submit(() -> value);
  }

  private static double futures(ExecutorService pool, int tasks) throws Exception {
    List<Future<Long>> futures = new ArrayList<>(tasks);
    long start = System.nanoTime();
    for (int i = 0; i < tasks; ++i) futures.add(echo(pool, i));
    long sum = 0;
    for (Future<Long> future : futures) sum += future.get();
    return checked(since(start) / tasks, sum, tasks * (tasks - 1L) / 2);
  }

  private static double roundTrip(ExecutorService pool, int trips) throws Exception {
    double[] micros = new double[trips];
    for (int i = 0; i < trips; ++i) {
      long start = System.nanoTime();
      long result = echo(pool, i).get();
      micros[i] = checked(since(start) / 1e3, result, i);
    }
    return median(micros);
  }

  private static double chain(ExecutorService pool, int links) throws Exception {
    long start = System.nanoTime();
    CompletableFuture<Long> last = CompletableFuture.supplyAsync(() -> 0L, pool);
    for (int i = 0; i < links; ++i) last = last.thenApplyAsync(n -> n + 1, pool);
    long result = last.get();
    return checked(since(start) / links, result, links);
  }

  // These keep a primitive result, where RecursiveTask would box it.
  private abstract static class Sum extends RecursiveAction {
    long result;

    // The second half runs in place, as ForkJoinTask's documentation advises.
    static long both(Sum first, Sum second) {
      first.fork();
      second.compute();
      first.join();
      return first.result + second.result;
    }

    double millisOn(ExecutorService pool, long expected) throws Exception {
      long start = System.nanoTime();
      ((ForkJoinPool) pool).invoke(this);
      return checked(since(start) / 1e6, result, expected);
    }
  }

  private static final class Fib extends Sum {
    final int n;

    Fib(int n) {
      this.n = n;
    }

    @Override
    protected void compute() {
      result = n < 2 ? n : both(new Fib(n - 1), new Fib(n - 2));
    }
  }

  // `count` subtrees with `leaves` each, which are halved.
  private static final class Skynet extends Sum {
    final long first;
    final long leaves;
    final int count;

    Skynet(long first, long leaves, int count) {
      this.first = first;
      this.leaves = leaves;
      this.count = count;
    }

    @Override
    protected void compute() {
      if (count == 1 && leaves == 1) {
        result = first;
        return;
      }
      int parts = count == 1 ? 10 : count;
      long each = count == 1 ? leaves / 10 : leaves;
      int half = parts / 2;
      result =
          both(new Skynet(first, each, half), new Skynet(first + half * each, each, parts - half));
    }
  }

  private static double timers(ScheduledThreadPoolExecutor pool, int count) {
    long[] delays = new Random(1).longs(count, 10_000_000_000L, 60_000_000_000L).toArray();
    List<Future<?>> timers = new ArrayList<>(count);
    long start = System.nanoTime();
    for (long delay : delays) timers.add(pool.schedule(() -> {}, delay, TimeUnit.NANOSECONDS));
    for (Future<?> timer : timers) timer.cancel(false);
    return checked(since(start) / count, pool.getQueue().size(), 0);
  }

  private static double lateness(ScheduledThreadPoolExecutor pool, int count) throws Exception {
    double[] micros = new double[count];
    for (int i = 0; i < count; ++i) {
      long start = System.nanoTime();
      double nanos = pool.schedule(() -> since(start), 1, TimeUnit.MILLISECONDS).get();
      micros[i] = checked(nanos / 1e3 - 1e3, nanos < 1e6 ? 1 : 0, 0);
    }
    return median(micros);
  }

  private static ExecutorService newPool(String kind, int threads) {
    if (kind.equals("ForkJoinPool"))
      return new ForkJoinPool(threads, StealingWorker::new, null, false);
    if (kind.equals("ThreadPoolExecutor"))
      return Executors.newFixedThreadPool(threads, PlainWorker::new);
    ScheduledThreadPoolExecutor pool = new ScheduledThreadPoolExecutor(threads);
    pool.setRemoveOnCancelPolicy(true);
    return pool;
  }

  private static Callable<Double> trial(String row, ExecutorService pool, int tasks) {
    long leaves = Math.round(Math.pow(10, Math.floor(Math.log10(tasks))));
    if (row.startsWith("execute"))
      return () -> execute(pool, row.endsWith("producers") ? 2 : 1, tasks);
    if (row.equals("futures"))
      return () -> futures(pool, tasks / 10);
    if (row.equals("round_trip"))
      return () -> roundTrip(pool, tasks / 200);
    if (row.equals("chain"))
      return () -> chain(pool, tasks / 20);
    if (row.equals("fib"))
      return () -> new Fib(32).millisOn(pool, 2_178_309);
    if (row.equals("skynet"))
      return () -> new Skynet(0, leaves, 1).millisOn(pool, leaves * (leaves - 1) / 2);
    ScheduledThreadPoolExecutor timers = (ScheduledThreadPoolExecutor) pool;
    return row.equals("timers") ? ()
                                      -> timers(timers, tasks)
                                : () -> lateness(timers, tasks / 10_000);
  }

  public static void main(String[] arguments) throws Exception {
    String row = arguments[1];
    ExecutorService pool =
        newPool(arguments[0], row.endsWith("1_worker") ? 1 : Integer.parseInt(arguments[2]));
    try {
      Callable<Double> trial = trial(row, pool, Integer.parseInt(arguments[3]));
      for (long start = System.nanoTime(); since(start) < 1e9;) trial.call();
      System.out.println(median(new double[] {trial.call(), trial.call(), trial.call()}));
    } finally {
      pool.shutdownNow();
    }
  }
}
