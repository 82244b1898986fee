import java.io.*;
import java.util.*;

/** Dispatch, type tests, arrays, and the order of initialization. */
public class Classes {
    static int note(String what) { System.out.println(what); return 1; }

    interface Plain { int X = note("Plain"); }
    interface Greets { int X = note("Greets"); default String greet() { return hidden(); } private String hidden() { return "default"; } }
    interface Loud extends Greets { default String greet() { return Greets.super.greet() + "!"; } }
    static abstract class Base implements Plain, Greets { static int inherited = note("Base"); abstract int area(); int sides() { return 0; } }
    static class Square extends Base { static { note("Square"); } int area() { return 4; } }
    static class Circle extends Base implements Loud { int area() { return 3; } }
    static class Strip extends Square implements Cloneable {
        byte small = -1; long wide = -2; char letter = 'x'; Object self = "s";
        int area() { return super.area() + 1; }
        public String greet() { return "strip"; }
        Strip copy() throws Exception { return (Strip) clone(); }
    }
    static class Late extends Base { int area() { return 7; } int sides() { return 5; } }
    static class D1 {} static class D2 extends D1 {} static class D3 extends D2 {} static class D4 extends D3 {}
    static class D5 extends D4 {} static class D6 extends D5 {} static class D7 extends D6 {}
    static class D8 extends D7 {} static class D9 extends D8 {} static class D10 extends D9 {}

    static int survey(Base[] shapes) {
        int sum = 0;
        for (int i = 0; i < 3000; i++) {
            Base shape = shapes[i % shapes.length];
            sum += shape.area() + shape.sides() + ((Greets) shape).greet().length();
        }
        return sum;
    }

    static int sorts(Object it) {
        return (it instanceof D8 ? 1 : 0) + (it instanceof D10 ? 2 : 0) + (it instanceof Loud ? 4 : 0)
            + (it instanceof Object[] ? 8 : 0) + (it instanceof Greets[][] ? 16 : 0)
            + (it instanceof Serializable ? 32 : 0) + (it instanceof int[] ? 64 : 0) + (it instanceof Cloneable[] ? 128 : 0);
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(Square.inherited + new Square[1].length);
        System.out.println(survey(new Base[] {new Square()}));
        System.out.println(survey(new Base[] {new Square(), new Circle(), new Strip()}));
        // This class overrides a method that compiled code has taken to be the only one.
        System.out.println(survey(new Base[] {(Base) Class.forName("Classes$Late").getDeclaredConstructor().newInstance()}));

        Object[] things = {null, new D7(), new D9(), new D10(), new Circle(), new int[1], new int[1][1], new Circle[1][], new Loud[0], ""};
        for (Object thing : things) {
            int sum = 0;
            for (int i = 0; i < 100; i++) sum += sorts(thing);
            System.out.print(sum / 100 + " ");
        }
        Strip copy = new Strip().copy();
        System.out.println(copy.small + " " + copy.wide + " " + copy.letter + " " + copy.self);
        long[][][] cube = new long[2][3][];
        System.out.println(Arrays.deepToString(cube.clone()) + cube.getClass().getName() + Strip[].class.getModifiers());
        System.out.println("é\u0000\ud800".chars().boxed().toList() + " " + (new String("ab").intern() == "ab"));
    }
}
