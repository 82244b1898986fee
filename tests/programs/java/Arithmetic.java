/** Every operator on its edge cases, and the stack shuffles of compound assignments. */
public class Arithmetic {
    static final int[] INTS = {0, 1, -1, 2, 31, 32, 33, 127, 128, 65535, Integer.MAX_VALUE, Integer.MIN_VALUE};
    static final long[] LONGS = {0, 1, -1, 63, 64, 1L << 31, (1L << 53) + 1, Long.MAX_VALUE, Long.MIN_VALUE};
    static final double[] DOUBLES = {
        0.0, -0.0, 1.5, -2.5, 0.1, 3e9, -1e19, Double.MIN_VALUE, Double.MAX_VALUE, Double.NaN,
        Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY,
    };
    static long hash;
    long wide;
    byte narrow;

    static void mix(long value) { hash = hash * 31 + value; }
    static void mix(double value) { mix(Double.doubleToLongBits(value)); }
    static void mix(boolean value) { mix(value ? 1 : 2); }

    static void ints(int a, int b) {
        mix(a + b); mix(a - b); mix(a * b); mix(-a); mix(a & b); mix(a | b); mix(a ^ b);
        mix(a << b); mix(a >> b); mix(a >>> b); mix(a / 7); mix(a % -1); mix(a / -1);
        mix((byte) a); mix((char) a); mix((short) a); mix((float) a); mix((double) a);
        mix(a < b); mix(a <= b); mix(a > 0); mix(a >= 0); mix(Math.min(a, b));
        mix(Integer.bitCount(a)); mix(Integer.numberOfLeadingZeros(a)); mix(Integer.reverseBytes(a));
        mix(Float.floatToIntBits(Float.intBitsToFloat(a)));
        try { mix(a / b); mix(a % b); } catch (ArithmeticException e) { mix(e.getMessage().length()); }
    }

    static void longs(long a, long b) {
        mix(a + b); mix(a - b); mix(a * b); mix(-a); mix(a << b); mix(a >> b); mix(a >>> b);
        mix((int) a); mix((float) a); mix((double) a); mix(a < b); mix(a >= b); mix(a == b);
        mix(Long.numberOfTrailingZeros(a)); mix(Long.reverseBytes(a)); mix(Math.max(a, b));
        try { mix(a / b); mix(a % b); } catch (ArithmeticException e) { mix(-7); }
    }

    static void floating(double a, double b) {
        float x = (float) a, y = (float) b;
        mix(a + b); mix(a - b); mix(a * b); mix(a / b); mix(a % b); mix(-a); mix((int) a); mix((long) a);
        mix(x + y); mix(x - y); mix(x * y); mix(x / y); mix(x % y); mix(-x); mix((int) x); mix((long) x);
        mix(a < b); mix(a <= b); mix(a > b); mix(a >= b); mix(a == b); mix(!(a < b)); mix(!(a >= b));
        mix(x < y); mix(x <= y); mix(x > y); mix(x >= y); mix(x != y); mix(!(x > y)); mix(!(x <= y));
        mix(Math.sqrt(a)); mix(Math.floor(a)); mix(Math.rint(a)); mix(Math.abs(a)); mix(Math.max(a, b));
        mix(Math.round(a)); mix(Math.pow(1, b)); mix(Math.pow(a, 2));
    }

    static int choose(int key) {
        switch (key) {
            case Integer.MIN_VALUE: return 1;
            case -1: case 0: key += 5;
            case 1: return key;
            case Integer.MAX_VALUE: return 9;
        }
        return switch (key) { case 31 -> 3; case 32, 33 -> 4; default -> 5; };
    }

    /** Each operand keeps the value that it had when it was evaluated. */
    void order(int i, int[] a, long[] b) {
        a[i++] = i; a[i] += i++ + ++i; mix(i + (i = 0) + i);
        b[i] = b[i + 1] = wide++ + (wide += 3); mix(b[1]-- - --b[0]);
        mix(narrow += 100); mix(a[0] + (a[0] = 9) + (i > 0 ? a[1]++ : a[2]--) + a[2]);
        mix(i + switch (a[0] % 2) { case 0 -> i++; default -> i += 2; } + i);
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 4; round++) {
            hash = 0;
            for (int a : INTS) for (int b : INTS) { ints(a, b); mix(choose(a)); }
            System.out.println(hash);
            for (long a : LONGS) for (long b : LONGS) longs(a, b);
            System.out.println(hash);
            for (double a : DOUBLES) for (double b : DOUBLES) floating(a, b);
            System.out.println(hash);
            Arithmetic object = new Arithmetic();
            for (int i = 0; i < 50; i++) object.order(0, new int[4], new long[2]);
            System.out.println(hash);
        }
    }
}
