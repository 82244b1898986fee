import java.util.*;

/** A library of the user's own, in `native.c`. */
public class Native {
    static { System.loadLibrary("native"); }

    long total = 1;

    static native double mixed(int a, double b, long c, float d, byte e, char f, short g, boolean h, String i,
        double j, double k, double l, double m, double n, double o, float p, double q, int r);
    native String callBack(int[] numbers);
    static native void fail(String message);
    static native void onOwnThread(Runnable work);
    static native byte registered();
    static native void missing();

    String describe(long wide, float narrow, Object thing, boolean flag) {
        System.gc();
        return wide + " " + narrow + " " + thing + " " + flag;
    }

    public static void main(String[] arguments) {
        double sum = 0;
        for (int i = 0; i < 500; i++) sum += mixed(i, 2, 3, 4, (byte) -5, '\uffff', (short) -7, true, "é\0", 1, 2, 3, 4, 5, 6, 7, 8, -9);
        Native object = new Native();
        int[] numbers = {1, 2, 3};
        System.out.println(sum + " " + object.callBack(numbers) + " " + object.total + Arrays.toString(numbers) + registered());
        try { fail("from C"); } catch (IllegalStateException e) { System.out.println(e + " " + e.getStackTrace()[0]); }
        try { missing(); } catch (UnsatisfiedLinkError e) { System.out.println(e); }
        onOwnThread(() -> System.out.println(Thread.currentThread().getName()));
    }
}
