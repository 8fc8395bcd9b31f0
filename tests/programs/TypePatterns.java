// jdk: 21
import java.util.*;

/** A switch over patterns picks the first case that matches, and goes on after a guard or a nested pattern fails. */
public class TypePatterns {
    sealed interface Shape {}
    record Circle(double radius) implements Shape {}
    record Pair(Object first, Object second) implements Shape {}
    enum Dot implements Shape { SMALL, LARGE }
    private static class Secret {}

    static String types(Object value) {
        return switch (value) {
            case null -> "null";
            case String text when text.isEmpty() -> "empty";
            case Integer number when number > 9 -> "large";
            case CharSequence text -> "text " + text.length();
            case Number number -> "number " + number;
            case int[] numbers -> "ints " + numbers.length;
            case Object[] objects -> "objects " + objects.length;
            case Secret secret -> "secret";
            case Pair(String first, Pair(Object second, String third)) -> first + second + third;
            case Pair(Circle circle, Object other) -> "round pair";
            default -> "other";
        };
    }

    static String constants(Shape shape) {
        return switch (shape) {
            case Dot.SMALL -> "small";
            case Dot dot -> "dot";
            case Circle circle -> "circle";
            case Pair pair -> "pair";
        };
    }

    static String exhaustive(Shape shape) {
        return switch (shape) {
            case Circle(double radius) when radius > 1 -> "wide";
            case Shape other -> "any";
        };
    }

    public static void main(String[] args) {
        List<Object> values = Arrays.asList(null, "", "abc", new StringBuilder("de"), 3, 30, 2.5, new int[2], new String[1],
            new long[0], new Secret(), new Pair("a", new Pair(1, "b")), new Pair("a", new Pair(1, 2)),
            new Pair(new Circle(1), null), new Circle(2), new Circle(0), Dot.SMALL, Dot.LARGE);
        int checksum = 0;
        for (int round = 0; round < 2000; round++) {
            for (Object value : values) {
                String line = types(value) + (value instanceof Shape shape ? constants(shape) + exhaustive(shape) : "");
                if (round == 0) System.out.println(line);
                checksum = 31 * checksum + line.hashCode();
            }
        }
        System.out.println(checksum);
        try {
            exhaustive(null);
        } catch (NullPointerException e) {
            System.out.println("no shape");
        }
    }
}
