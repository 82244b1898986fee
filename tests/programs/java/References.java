import java.lang.ref.*;
import java.util.*;
import java.util.concurrent.*;

/** What the collector clears, and when. */
public class References {
    public static class Guest { static final byte[] BALLAST = new byte[1 << 16]; }
    static class Mortal { protected void finalize() { finalized.release(); } }

    static final Semaphore finalized = new Semaphore(0), cleaned = new Semaphore(0);

    static Class<?> load() throws Exception {
        byte[] bytes = References.class.getResourceAsStream("References$Guest.class").readAllBytes();
        Class<?> guest = new ClassLoader(null) { Class<?> made = defineClass(null, bytes, 0, bytes.length); }.made;
        guest.getConstructor().newInstance();
        return guest;
    }

    static boolean eventually(Callable<Boolean> holds) throws Exception {
        for (int i = 0; i < 100 && !holds.call(); i++) { System.gc(); Thread.sleep(10); }
        return holds.call();
    }

    public static void main(String[] arguments) throws Exception {
        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        Object kept = new Object(), dropped = new Object();
        Reference<Object> strong = new WeakReference<>(kept, queue), weak = new WeakReference<>(dropped, queue);
        Reference<Object> phantom = new PhantomReference<>(new int[9], queue), soft = new SoftReference<>(new int[9]);
        dropped = null;
        System.gc();
        Set<Object> enqueued = new HashSet<>(List.of(queue.remove(), queue.remove()));
        System.out.println((strong.get() == kept) + " " + weak.get() + " " + (soft.get() != null) + " " + enqueued.equals(Set.of(weak, phantom)));

        new Mortal();
        Cleaner.create().register(new Object(), cleaned::release);
        System.out.println(eventually(() -> finalized.availablePermits() == 1 && cleaned.availablePermits() == 1));
        // The JDK's call sites remember the first few classes that they meet.
        for (int i = 0; i < 8; i++) load();
        Reference<Class<?>> unloaded = new WeakReference<>(load());
        System.out.println(eventually(() -> unloaded.get() == null));

        // Each of these would fill the heap several times over.
        List<Reference<byte[]>> cache = new ArrayList<>();
        for (int i = 0; i < 200; i++) cache.add(new SoftReference<>(new byte[1 << 20]));
        System.out.println(cache.get(0).get() + " " + (cache.get(199).get() != null));
        for (int i = 0; i < 1500; i++) load();
        System.out.println("done");
    }
}
