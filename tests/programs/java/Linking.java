import java.io.*;
import java.lang.reflect.*;
import java.nio.charset.StandardCharsets;
import java.util.*;

/** Classes that javac would not write: subroutines, bad code, and references that do not link. */
public class Linking {
    public static class Target {
        public static int known() { return 1; }
        private static int other() { return 2; }
        public int field() { return 3; }
    }
    public static class Caller { public static int run(int unused) { return Target.known(); } }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    /** A class of version 49 with `public static int run(int)`. */
    static byte[] assemble(int... code) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeInt(0xcafebabe); out.writeInt(49); out.writeShort(8);
        for (String text : List.of("Made", "java/lang/Object", "run", "(I)I", "Code")) { out.write(1); out.writeUTF(text); }
        out.write(7); out.writeShort(1); out.write(7); out.writeShort(2);
        for (int word : new int[] {0x21, 6, 7, 0, 0, 1, 9, 3, 4, 1, 5}) out.writeShort(word);
        out.writeInt(12 + code.length); out.writeShort(6); out.writeShort(400); out.writeInt(code.length);
        for (int unit : code) out.write(unit);
        out.writeInt(0); out.writeShort(0);
        return bytes.toByteArray();
    }

    static byte[] patched(String from, String to) throws IOException {
        byte[] bytes = Linking.class.getResourceAsStream("Linking$Caller.class").readAllBytes();
        return new String(bytes, StandardCharsets.ISO_8859_1).replace(from, to).getBytes(StandardCharsets.ISO_8859_1);
    }

    static void attempt(byte[] bytes) {
        try {
            Method run = new Loader().define(bytes).getMethod("run", int.class);
            int sum = 0;
            for (int i = 0; i < 14; i++) sum += (Integer) run.invoke(null, i * 100);
            System.out.println(sum);
        } catch (Throwable thrown) {
            System.out.println((thrown instanceof InvocationTargetException ? thrown.getCause() : thrown).getClass());
        }
    }

    public static void main(String[] arguments) throws Exception {
        // Calls a subroutine from two places in a loop, with a wide variable and an operand waiting.
        attempt(assemble(3, 196, 54, 1, 44, 26, 158, 0, 17, 168, 0, 19, 26, 168, 0, 15, 87, 132, 0, 255, 167, 255, 241,
            196, 21, 1, 44, 172, 76, 196, 132, 1, 44, 1, 1, 169, 1));
        // swap, dup_x2, dup2_x1, dup2_x2 and pop2 on values that differ.
        attempt(assemble(26, 5, 95, 6, 91, 100, 100, 93, 100, 104, 94, 100, 100, 100, 8, 8, 88, 100, 172));
        attempt(assemble(26, 5, 95, 6, 91, 100, 93, 100, 104, 94, 100, 100, 100, 100, 100, 172));
        // A loop with two entries.
        attempt(assemble(3, 60, 26, 16, 8, 126, 153, 0, 6, 132, 1, 3, 132, 0, 255, 26, 157, 255, 249, 27, 172));
        attempt(assemble(1, 172));
        attempt(assemble(26, 190, 172));
        attempt(assemble(167, 0, 1));
        attempt(assemble(26));
        attempt(assemble(255));
        byte[] whole = assemble(26, 172);
        attempt(Arrays.copyOf(whole, whole.length - 3));
        whole[7] = 127;
        attempt(whole);
        attempt(patched("known", "known"));
        attempt(patched("known", "other"));
        attempt(patched("known", "field"));
        attempt(patched("known", "nowt_"));
        attempt(patched("$Target", "$Absent"));
        attempt(patched("java/lang/Object", "java/lang/String"));
        Loader loader = new Loader();
        loader.define(assemble(26, 172));
        try { loader.define(assemble(26, 172)); } catch (LinkageError e) { System.out.println(e.getClass()); }
    }
}
