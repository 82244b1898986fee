import java.util.*;

/** Messages, stack traces, handlers, and running out of stack and of memory. */
public class Exceptions {
    static class Broken { static int value = 1 / Integer.parseInt("0"); }
    static class Node { Node next; int[] data; }

    static void show(Runnable action) {
        Throwable last = null;
        for (int i = 0; i < 30; i++) {
            try { action.run(); } catch (Throwable thrown) { last = thrown; }
        }
        System.out.println(last + " at " + last.getStackTrace()[0]);
    }

    static int leaf(int[] array, int index) { return array[index]; }
    static int middle(int[] array, int index) { return leaf(array, index) + 1; }
    static int descend(int depth) { return descend(depth + 1) + 1; }

    static int unwind(int count) {
        int steps = 0;
        for (int i = 0; i < count; i++) {
            try {
                try {
                    if (i % 3 == 0) throw new IllegalStateException();
                    if (i % 7 == 0) throw new Error();
                    if (i % 5 == 0) continue;
                } catch (RuntimeException e) { steps += 100; } finally { steps++; }
            } catch (Error e) { steps += 10000; }
        }
        return steps;
    }

    /** Some of these handlers never look at their exceptions, and some do on one path only. */
    static int faults(int i, int[] data, Object thing) {
        int sum = 0;
        try { sum += 6 / (i % 3) + data[i % 4] + ((String) thing).length(); }
        catch (ArithmeticException e) { sum += 100; }
        catch (ClassCastException e) { if (i % 2 == 0) sum += e.getMessage().length(); }
        catch (IndexOutOfBoundsException e) { try { sum += data[-1]; } catch (RuntimeException inner) { sum += e.getMessage().length(); } }
        catch (Exception e) { sum += 1000; }
        try { if (i % 5 == 0) throw new IllegalStateException(); sum += data[i % 7]; }
        catch (IllegalStateException e) { sum += e.hashCode() & 0; }
        catch (RuntimeException e) { sum += 7; }
        return sum;
    }

    public static void main(String[] arguments) {
        Object text = "text";
        show(() -> new Node().next.data[0]++);
        show(() -> { Node node = new Node(); node.data[1] = 2; });
        show(() -> ((Integer) text).intValue());
        show(() -> { Object[] texts = new String[1]; texts[0] = 1; });
        show(() -> Arrays.toString(new int[2][-3]));
        show(() -> System.arraycopy(new int[2], 1, new int[5], 0, 2));
        show(() -> System.arraycopy(new Object[] {1}, 0, new String[1], 0, 1));
        show(() -> text.notify());
        show(() -> Broken.value++);
        System.out.println(unwind(3000));
        int total = 0;
        for (int i = 0; i < 900; i++) total += faults(i, i % 11 == 0 ? null : new int[3], i % 13 == 0 ? new Object() : "ab");
        System.out.println(total);

        int[] array = new int[9000];
        try {
            for (int i = 0; ; i++) middle(array, i);
        } catch (ArrayIndexOutOfBoundsException e) { e.printStackTrace(System.out); }

        for (int i = 0; i < 2; i++) {
            try { descend(0); } catch (StackOverflowError e) {
                System.out.println(e + " " + e.getStackTrace().length + " " + e.getStackTrace()[9]);
            }
        }
        try { System.out.println(new long[1 << 30].length); } catch (OutOfMemoryError e) { System.out.println(e); }
        Node list = null;
        try {
            while (true) { Node node = new Node(); node.next = list; node.data = new int[1000]; list = node; }
        } catch (OutOfMemoryError e) {
            list = null;
            System.out.println("recovered");
        }
        throw new IllegalStateException("the end", new Error("its cause"));
    }
}
