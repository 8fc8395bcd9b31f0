// Lambdas, method references, concatenations and record methods, in the shapes that the VM links itself and in those
// that it leaves to the library.
import java.io.Serializable;
import java.lang.reflect.*;
import java.util.*;
import java.util.function.*;

public class StandardCallSites {
    static final List<String> calls = new ArrayList<>();

    interface Sized { default int size() { return hidden(); } private int hidden() { return 7; } default IntSupplier later() { return this::hidden; } }
    interface Saved extends Supplier<String>, Serializable {}
    static class Shy { private Shy(long id) {} private static String secret(char c, double d) { return c + "" + d; } }
    static class Base { protected String who() { return "base"; } }
    static class Derived extends Base implements Sized {
        @Override protected String who() { return "derived"; }
        List<Supplier<String>> both() { return List.of(this::who, super::who); }
    }
    record Noisy(String name) {
        @Override public String toString() { calls.add(name); return name.equals("null") ? null : name; }
        @Override public boolean equals(Object other) { calls.add(name); return true; }
    }
    record All(boolean z, byte b, short s, char c, int i, long j, float f, double d, String text, char[] chars) {}
    record Pair(Object first, Object second) {}
    record Empty() {}

    static void attempt(String name, Supplier<?> action) {
        try {
            System.out.println(name + ": " + action.get() + " " + calls);
        } catch (RuntimeException e) {
            System.out.println(name + ": " + e + " at " + e.getStackTrace()[0].getMethodName());
        }
        calls.clear();
    }

    static Runnable nothing() { return () -> {}; }
    static <T> T same(T value) { return value; }

    static String shape(Object lambda) {
        Class<?> type = lambda.getClass();
        TreeSet<String> members = new TreeSet<>();
        for (Member[] kind : List.of(type.getDeclaredFields(), type.getDeclaredMethods(), type.getDeclaredConstructors()))
            for (Member member : kind) members.add(Modifier.toString(member.getModifiers()) + " " + (member instanceof Constructor ? "new" : member.getName()));
        return type.getName().replaceAll("(\\$\\d+)?/0x\\p{XDigit}+", "/...") + " " + type.getModifiers() + " " + type.isHidden() + " " + type.getNestHost() + " "
            + (type.getProtectionDomain() == StandardCallSites.class.getProtectionDomain()) + " " + Arrays.toString(type.getInterfaces()) + members;
    }

    @SuppressWarnings({"rawtypes", "unchecked"})
    static void lambdas(long wide, byte narrow, String text) {
        attempt("one instance without captures", () -> nothing() == nothing());
        attempt("shape", () -> shape((DoubleUnaryOperator) d -> d + wide + narrow + text.length()) + shape(nothing()));
        attempt("captures", () -> ((DoubleUnaryOperator) d -> d + wide + narrow + text.length()).applyAsDouble(0.5));
        attempt("boxes", () -> ((Function<Integer, Integer>) Math::abs).andThen(Integer::toBinaryString).apply(-5));
        attempt("boxed argument", () -> ((IntFunction<String>) Objects::toString).apply(3) + ((LongFunction<Long>) StandardCallSites::same).apply(4));
        attempt("unboxed result", () -> ((ToIntFunction<String>) Integer::valueOf).applyAsInt("12") + ((IntUnaryOperator) StandardCallSites::same).applyAsInt(1));
        attempt("widened", () -> ((IntToLongFunction) Long::reverse).applyAsLong(1) + " " + ((ToDoubleFunction<String>) String::length).applyAsDouble(text));
        attempt("dropped result", () -> { ((Consumer<String>) Long::parseLong).accept("1"); ((Consumer<String>) calls::add).accept(text); return null; });
        attempt("constructors", () -> ((LongFunction<Shy>) Shy::new).apply(1).getClass() + " " + ((IntFunction<int[][]>) int[][]::new).apply(2).length);
        attempt("nestmate", () -> ((BiFunction<Character, Double, String>) Shy::secret).apply('x', 1e21));
        attempt("receivers", () -> new Derived().both().stream().map(Supplier::get).toList() + " " + new Derived().later().getAsInt());
        attempt("inherited default", () -> ((ToIntFunction<Derived>) Derived::size).applyAsInt(new Derived()));
        attempt("method of Object", () -> ((Function<Comparable<String>, String>) Comparable::toString).apply(text));
        attempt("serializable", () -> ((Saved) () -> text).get());
        attempt("caller-sensitive", () -> ((Supplier<java.lang.invoke.MethodHandles.Lookup>) java.lang.invoke.MethodHandles::lookup).get().lookupClass().isHidden());
        attempt("wrong argument", () -> ((Function) (Function<String, Integer>) String::length).apply(1));
        attempt("null receiver", () -> ((Function<String, Integer>) String::length).apply(null));
        attempt("null box", () -> { try { return ((Function<Integer, Integer>) Math::abs).apply(null); } catch (NullPointerException e) { return "thrown"; } });
    }

    static void concatenations(boolean z, byte b, short s, char c, int i, long j, float f, double d, String text, Object none) {
        attempt("primitives", () -> "" + z + b + s + c + i + j + f + d);
        attempt("literals", () -> ("<" + text + "\u0001" + i + "\u0002\0" + none + "\ud800>").chars().boxed().toList());
        attempt("wide argument", () -> (i + "é" + (char) (c + 0x100) + j).chars().boxed().toList());
        attempt("a new string", () -> (text + "") != text && (text + "").equals(text));
        attempt("order", () -> new Noisy("a") + "," + new Noisy("null") + f + new Noisy("b"));
        attempt("array", () -> (text + new char[] {'x'}).startsWith(text + "[C@"));
    }

    static All all(float f, double d, long j) { return new All(true, (byte) -1, (short) -2, 'c', 3, j, f, d, "t", null); }

    static void records() {
        attempt("toString", () -> List.of(all(1, 2, 4), new Empty(), new Pair(null, new Noisy("null"))).toString());
        attempt("hashCode", () -> List.of(all(1, 2, 1L << 40).hashCode(), new Empty().hashCode(), new Pair(null, "a").hashCode()));
        attempt("equals", () -> List.of(all(Float.NaN, Double.NaN, 0).equals(all(Float.NaN, Double.NaN, 0)), all(0f, 0, 0).equals(all(-0f, 0, 0)),
            all(0, 0d, 0).equals(all(0, -0d, 0)), all(0, 0, 0).equals(all(0, 0, 1L << 32)), new Empty().equals(new Empty()), new Empty().equals(null), new Empty().equals("")));
        attempt("order of comparison", () -> new Pair(new Noisy("a"), new Noisy("b")).equals(new Pair(1, 2)));
    }

    public static void main(String[] args) {
        lambdas(1L << 33, (byte) -3, "text");
        concatenations(true, Byte.MIN_VALUE, Short.MIN_VALUE, 'ÿ', Integer.MIN_VALUE, Long.MIN_VALUE, -0f, 1e-7, "text", null);
        records();
    }
}
