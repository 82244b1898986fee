import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;

/** Threads that allocate, lock and load classes while their code is being invalidated. */
public class Threads {
    public static class Step { public int size() { return 1; } }
    public static class SameStep extends Step { public int size() { return 1; } }
    static class Slow { static final int VALUE; static { initializers.incrementAndGet(); LockSupport.parkNanos(20_000_000); VALUE = 5; } }

    static final AtomicInteger initializers = new AtomicInteger();
    static final AtomicLong atomic = new AtomicLong();
    static final List<int[]> kept = new ArrayList<>();
    static final ReentrantLock lock = new ReentrantLock();
    static long byMonitor, byLock;
    static volatile boolean isOver;

    static synchronized void count(int size) { synchronized (Threads.class) { byMonitor += size; } }

    static Step freshStep() throws Exception {
        byte[] bytes = Threads.class.getResourceAsStream("Threads$SameStep.class").readAllBytes();
        return (Step) new ClassLoader() { Class<?> made = defineClass(null, bytes, 0, bytes.length); }.made.getConstructor().newInstance();
    }

    static int work(int id) throws Exception {
        Step step = new Step();
        for (int i = 0; i < 6000; i++) {
            if (i % 1000 == 999 && i > 2000 + 200 * id) step = freshStep();
            count(step.size());
            atomic.addAndGet(step.size());
            int[] data = new int[20 + i % 9];
            data[3] = Slow.VALUE;
            if (i % 10 == 0) synchronized (kept) { kept.add(data); }
            lock.lock();
            try { byLock++; } finally { lock.unlock(); }
        }
        return id;
    }

    static void await(Thread thread, Thread.State state) { while (thread.getState() != state) Thread.yield(); }

    public static void main(String[] arguments) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        ExecutorService pool = Executors.newFixedThreadPool(8);
        List<Future<Integer>> results = new ArrayList<>();
        for (int i = 0; i < 8; i++) { int id = i; results.add(pool.submit(() -> work(id))); }
        for (Future<Integer> result : results) System.out.print(result.get());
        pool.shutdown();
        System.out.println(" " + byMonitor + " " + byLock + " " + atomic + " " + kept.stream().mapToInt(it -> it[3]).sum() + " " + initializers);

        Object signal = new Object();
        Thread waiter = new Thread(() -> {
            synchronized (signal) {
                try { signal.wait(); System.out.println("notified"); signal.wait(); } catch (InterruptedException e) {
                    System.out.println("interrupted " + Thread.holdsLock(signal) + Thread.interrupted());
                }
            }
        });
        waiter.start();
        await(waiter, Thread.State.WAITING);
        System.out.println(waiter.getStackTrace()[0].getClassName());
        synchronized (signal) { signal.notify(); await(waiter, Thread.State.BLOCKED); }
        await(waiter, Thread.State.WAITING);
        waiter.interrupt();
        waiter.join();

        Thread spinner = new Thread(() -> { while (!isOver) {} });
        spinner.start();
        System.gc();
        isOver = true;
        spinner.join();
        Thread daemon = new Thread(() -> { while (true) {} });
        daemon.setDaemon(true);
        daemon.start();
        Thread main = Thread.currentThread();
        new Thread(() -> { await(main, Thread.State.TERMINATED); System.out.println("after main"); System.exit(3); }).start();
    }
}
