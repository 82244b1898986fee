import java.io.*;
import java.lang.annotation.*;
import java.lang.invoke.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.function.*;
import java.util.stream.*;

/** Lambdas, handles, reflection and what is built on them. */
public class Dynamic {
    @Retention(RetentionPolicy.RUNTIME) @interface Note { String value(); long[] sizes() default {1, 2}; }
    sealed interface Shape permits Point {}
    @Note("flat") record Point(int x, double y, List<String> tags) implements Shape, Serializable {}
    static class Counter { volatile int count; static long total; private long add(int a, long b) { return a + b + count; } }
    interface Named { String name(); default String twice() { return name() + name(); } }
    public static class Secret implements Supplier<String> { public String get() { return "hidden " + getClass().isHidden(); } }

    static String caller() {
        return StackWalker.getInstance().walk(frames -> frames.limit(3).map(it -> it.getMethodName() + it.getLineNumber()).toList()).toString();
    }

    static void lambdas() {
        System.out.println(IntStream.range(0, 2000).boxed().collect(Collectors.groupingBy(it -> it % 3, Collectors.summingLong(it -> it))));
        Function<Integer, Long> widen = Long::valueOf;
        Supplier<List<String>> fresh = ArrayList::new;
        ToLongBiFunction<Counter, Short> unbox = (counter, it) -> counter.add(it, 2);
        IntFunction<int[]> arrays = int[]::new;
        Supplier<String> bound = ((Named) () -> "ab")::twice;
        System.out.println(widen.apply(3) + " " + fresh.get() + unbox.applyAsLong(new Counter(), (short) 4) + arrays.apply(2).length + bound.get());
        Object nothing = null;
        for (int i = 0; i < 2; i++) System.out.println("\u0001" + i + 'c' + 1.5f * i + 1e10 * i + (i > 0) + nothing + (byte) -i + "€" + (1L << 40 + i));
    }

    static void handles() throws Throwable {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodHandle add = lookup.findVirtual(Counter.class, "add", MethodType.methodType(long.class, int.class, long.class));
        MethodHandle bound = MethodHandles.insertArguments(add.bindTo(new Counter()), 1, 5L);
        MutableCallSite site = new MutableCallSite(bound);
        MethodHandle dynamic = site.dynamicInvoker();
        VarHandle count = lookup.findVarHandle(Counter.class, "count", int.class);
        Counter counter = new Counter();
        long sum = 0;
        for (int i = 0; i < 3000; i++) {
            if (i == 2000) site.setTarget(MethodHandles.identity(int.class).asType(bound.type()));
            sum += (long) dynamic.invokeExact(i) + (int) count.getAndAdd(counter, 2);
        }
        lookup.findStaticSetter(Counter.class, "total", long.class).invoke(sum);
        System.out.println(Counter.total + " " + count.compareAndSet(counter, 6000, 1) + " " + count.accessModeType(VarHandle.AccessMode.GET));
        try { bound.invokeExact("wrong"); } catch (WrongMethodTypeException e) { System.out.println(e.getClass()); }
        byte[] bytes = Dynamic.class.getResourceAsStream("Dynamic$Secret.class").readAllBytes();
        System.out.println(((Supplier<?>) lookup.defineHiddenClass(bytes, true).lookupClass().getConstructor().newInstance()).get());
    }

    record Word(String text) { static double size(Word word, float unused) { return word.text.length(); } }
    static final Long NUMBER = 0x1234L << 20;
    static double low(Long number, float unused) { return number; }
    static double ofNumber(MethodHandle handle) throws Throwable { return (double) handle.invokeExact(NUMBER, 0f); }

    /** The handles share their code, which therefore inlines `size` with the constant too. */
    static void sharedForms() throws Throwable {
        MethodHandle size = MethodHandles.lookup().findStatic(Word.class, "size", MethodType.methodType(double.class, Word.class, float.class));
        MethodHandle low = MethodHandles.lookup().findStatic(Dynamic.class, "low", size.type().changeParameterType(0, Long.class));
        double sum = 0;
        for (int i = 0; i < 6000; i++) sum += (double) size.invokeExact(new Word("abc"), 0f) + ofNumber(low);
        System.out.println(sum);
    }

    static void reflection() throws Exception {
        Method add = Counter.class.getDeclaredMethod("add", int.class, long.class);
        for (int i = 0; i < 40; i++) Counter.total += (Long) add.invoke(new Counter(), 'a', i);
        System.out.println(add + " " + Counter.total + " " + Arrays.toString(Point.class.getAnnotation(Note.class).sizes()));
        System.out.println(Point.class.getRecordComponents()[2].getGenericType() + Arrays.toString(Shape.class.getPermittedSubclasses()));
        try { Integer.class.getMethod("parseInt", String.class).invoke(null, "x"); } catch (InvocationTargetException e) { System.out.println(e.getCause()); }
        try { String.class.getDeclaredField("value").setAccessible(true); } catch (RuntimeException e) { System.out.println(e.getClass()); }
        Named proxy = (Named) Proxy.newProxyInstance(Dynamic.class.getClassLoader(), new Class<?>[] {Named.class}, (it, method, rest) -> method.getName());
        System.out.println(proxy.twice() + " " + caller());
        Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (it, method, rest) -> null);
        System.out.println(Arrays.stream(Package.getPackages()).filter(it -> it.getName().equals("java.lang")).count());

        Point point = new Point(1, -0.5, List.of("a"));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(new Object[] {point, new TreeMap<>(Map.of(1, "x")), (IntSupplier & Serializable) () -> 7});
        }
        Object[] read = (Object[]) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
        System.out.println(read[0] + " " + point.equals(read[0]) + " " + point.hashCode() + read[1] + ((IntSupplier) read[2]).getAsInt());
    }

    public static void main(String[] arguments) throws Throwable {
        lambdas();
        handles();
        sharedForms();
        reflection();
    }
}
