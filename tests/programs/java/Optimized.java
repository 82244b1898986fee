import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.*;

/** What the optimizer removes or rearranges, and the moments at which that could show. */
public class Optimized {
    static final int HOT = 3000;
    static Object escaped;

    record Empty() {}
    record Inner(String name, long id) {}
    record Outer(Inner inner, float f, double d, char c, byte b, boolean flag, int[] array) {}

    static class Account {
        int balance, mirror;
        synchronized void add(int amount) { balance += amount; mirror -= amount; }
        synchronized int drift() { return balance + mirror; }
        synchronized boolean addAndPublish(int i) {
            add(i);
            if (i == HOT - 1) escaped = this;
            return i == HOT - 2 ? Thread.holdsLock(this) : i < HOT - 2 || isBlocked(this);
        }
    }

    static boolean isBlocked(Object lock) {
        Thread other = new Thread(() -> { synchronized (lock) { lock.getClass(); } });
        other.start();
        while (other.isAlive() && other.getState() != Thread.State.BLOCKED) Thread.yield();
        return other.isAlive();
    }

    static int nest(Object lock, int depth, Callable<Integer> innermost) throws Exception {
        synchronized (lock) { return depth == 0 ? innermost.call() : nest(lock, depth - 1, innermost) + 1; }
    }

    static void locks() throws Exception {
        boolean held = true;
        for (int i = 0; i < HOT; i++) held &= new Account().addAndPublish(i);
        System.out.println(held + " " + Thread.holdsLock(escaped) + " " + ((Account) escaped).drift());

        for (int depth : new int[] {0, 5, 63, 64, 200}) {
            Object waited = new Object(), hashed = new Object();
            FutureTask<Integer> hash = new FutureTask<>(hashed::hashCode);
            int total = nest(waited, depth, () -> { waited.wait(1); return 0; });
            total += nest(hashed, depth, () -> {
                new Thread(hash).start();
                return hash.get() == hashed.hashCode() && Thread.holdsLock(hashed) && isBlocked(hashed) ? 0 : -1000;
            });
            Thread next = new Thread(() -> { synchronized (hashed) { escaped = hashed; } });
            next.start();
            next.join();
            System.out.println(total + " " + Thread.holdsLock(waited) + " " + Thread.holdsLock(hashed) + " " + (escaped == hashed));
        }

        Account shared = new Account();
        Thread writer = new Thread(() -> { for (int i = 0; i < 20 * HOT; i++) { shared.add(1); shared.add(2); } });
        writer.start();
        int drift = 0;
        while (writer.isAlive()) drift |= shared.drift();
        System.out.println(drift + " " + shared.balance);
    }

    static int sameBoxes(int value, Integer other, boolean publishes) {
        Integer a = value, b = value;
        Long wide = (long) value;
        Character letter = (char) value;
        if (publishes) escaped = a;
        return (a == b ? 1 : 0) + (a == other ? 2 : 0) + (wide == Long.valueOf(value) ? 4 : 0)
            + (letter == Character.valueOf((char) value) ? 8 : 0) + (publishes && escaped == a ? 16 : 0);
    }

    static void boxes() {
        long digest = 0;
        for (int i = 0; i < HOT; i++) digest = digest * 31 + sameBoxes(i % 256 - 128, i % 200 - 100, i == HOT - 1);
        System.out.println(digest + " " + (escaped == Integer.valueOf((HOT - 1) % 256 - 128)));
    }

    static void records() {
        int[] array = {};
        Outer[] all = {
            new Outer(new Inner("a", 1), Float.NaN, 0.0, 'x', (byte) -1, true, null),
            new Outer(new Inner("a", 1), Float.NaN, 0.0, 'x', (byte) -1, true, null),
            new Outer(new Inner(null, 1L << 40), 1, -0.0, '€', (byte) 1, false, null),
            new Outer(new Inner(null, 1L << 40), 1, 0.0, '€', (byte) 1, false, null),
            new Outer(null, 1, 0.0, '€', (byte) 1, false, null),
        };
        long digest = 0;
        for (int i = 0; i < HOT; i++) digest = digest * 31 + all[i % 5].hashCode() + (all[i % 5].equals(all[i / 5 % 5]) ? 1 : 0);
        System.out.println(digest + " " + Arrays.toString(all) + new Empty() + new Empty().hashCode() + new Empty().equals(new Empty()));
        System.out.println(all[0].equals(null) + " " + all[0].equals("a") + " " + all[4].equals(new Outer(null, 1, 0.0, '€', (byte) 1, false, array)));
    }

    static void shift(int[] from, int start, int[] to, int next, int count) {
        for (int i = 0; i < count; i++) to[next++] = from[start + i] * 3 + i >> 1;
    }

    static long reduce(byte[] bytes, int[] ints) {
        int unsigned = 0, least = 5;
        long wide = 0;
        for (byte each : bytes) unsigned += each & 0xff;
        for (int each : ints) least = Math.min(least, each);
        for (int each : ints) wide += each;
        return wide * 31 + unsigned + least;
    }

    static void loops() {
        long digest = 0;
        for (int i = 0; i < 300; i++) {
            int[] ints = new Random(i).ints(150).toArray();
            byte[] bytes = new byte[100 + i % 40];
            new Random(i).nextBytes(bytes);
            try {
                shift(ints, 10, ints, i % 21, i < 290 ? 100 + i % 30 : 145);
            } catch (ArrayIndexOutOfBoundsException e) {
                digest++;
            }
            System.arraycopy(bytes, 20, bytes, i % 40, i % 19);
            digest = digest * 31 + reduce(bytes, ints) + Arrays.hashCode(ints.clone()) + Arrays.hashCode(bytes);
        }
        System.out.println(digest);
    }

    static int ragged(int[] a, int[] b, int first, int last, int shift) {
        int sum = 0;
        try {
            for (int i = first; i <= last; i++) if (a[i] % 3 != 0) sum = sum * 3 + b[i + shift];
        } catch (ArrayIndexOutOfBoundsException e) {
            sum += e.getMessage().hashCode();
        }
        return sum;
    }

    static int mirrored(int[] a, int[] b, int shift) {
        int sum = 0;
        for (int i = a.length - 1; i >= 0; i--) {
            if (a[i] % 4 != 0) sum = sum * 3 + b[shift - i];
            if (sum % 200 == 7) break;
        }
        return sum;
    }

    static void ranges() {
        long digest = 0;
        int[] a = new Random(1).ints(100).toArray(), b = new Random(2).ints(110).toArray();
        for (int i = 0; i < 400; i++) digest = digest * 31 + ragged(a, b, i % 3, 99 - i % 5, i % 9) + mirrored(a, b, 100 + i % 9);
        for (int shift : new int[] {-2, -1, 10, 11, 12, 98, 110, Integer.MIN_VALUE, Integer.MAX_VALUE}) {
            digest = digest * 31 + ragged(a, b, 0, 99, shift) + ragged(a, b, 0, Integer.MAX_VALUE, shift);
            try {
                digest += mirrored(a, b, shift);
            } catch (ArrayIndexOutOfBoundsException e) {
                digest += e.getMessage().hashCode();
            }
        }
        System.out.println(digest);
    }

    static void quotients() {
        long digest = 0;
        for (int i = 0; i < HOT; i++) {
            double d = Double.longBitsToDouble(i % 2 == 0 ? i * 77L : i * 0x9e3779b97f4a7c15L);
            float f = Float.intBitsToFloat(i % 2 == 0 ? i * 77 : i * 0x9e3779b9);
            digest = digest * 31 + Objects.hash(d / 16, d / -0.25, d / 0x1p1023, d / 0x1p-1030, d / 3, d / 0.0, f / 8, f / 0x1p127f, f / 0x1p-130f, f / 6);
        }
        System.out.println(digest);
    }

    private static int secret(int x) { return x + 1; }

    static void reflection() throws Exception {
        Method secret = Optimized.class.getDeclaredMethod("secret", int.class);
        Method invoke = Method.class.getMethod("invoke", Object.class, Object[].class);
        long sum = 0;
        for (int i = 0; i < HOT; i++) {
            sum += (Integer) secret.invoke(null, i) + (Integer) invoke.invoke(secret, null, new Object[] {i});
            try {
                sum += i % 100 == 0 ? Stranger.call(secret) : 0;
            } catch (IllegalAccessException e) {
                sum--;
            }
        }
        System.out.println(sum);
    }

    public static void main(String[] args) throws Exception {
        locks();
        boxes();
        records();
        loops();
        ranges();
        quotients();
        reflection();
    }
}

class Stranger {
    static int call(Method method) throws Exception { return (Integer) method.invoke(null, 1000); }
}
