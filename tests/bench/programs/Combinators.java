// Parses with combinators: small closures that call each other through one interface, and short-lived results.

import java.util.Arrays;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.function.LongBinaryOperator;
import java.util.function.Supplier;

public class Combinators {
    record Parsed<T>(T value, int end) {}

    interface Parser<T> {
        Optional<Parsed<T>> parse(String text, int at);

        default <U> Parser<U> map(Function<T, U> change) {
            return (text, at) -> parse(text, at).map(it -> new Parsed<>(change.apply(it.value), it.end));
        }

        default <U, R> Parser<R> then(Parser<U> next, BiFunction<T, U, R> join) {
            return (text, at) -> parse(text, at).flatMap(
                    first -> next.parse(text, first.end).map(it -> new Parsed<>(join.apply(first.value, it.value), it.end)));
        }

        default Parser<T> or(Parser<T> other) {
            return (text, at) -> parse(text, at).or(() -> other.parse(text, at));
        }

        default Parser<T> followedByAny(Parser<Function<T, T>> step) {
            return (text, at) -> parse(text, at).map(sofar -> {
                for (var next = step.parse(text, sofar.end); next.isPresent(); next = step.parse(text, sofar.end)) {
                    sofar = new Parsed<>(next.get().value.apply(sofar.value), next.get().end);
                }
                return sofar;
            });
        }
    }

    static Parser<Character> character(IntPredicate fits) {
        return (text, at) -> at < text.length() && fits.test(text.charAt(at))
                ? Optional.of(new Parsed<>(text.charAt(at), at + 1))
                : Optional.empty();
    }

    static <T> Parser<T> later(Supplier<Parser<T>> parser) {
        return (text, at) -> parser.get().parse(text, at);
    }

    static Parser<Function<Long, Long>> operator(char symbol, Parser<Long> operand, LongBinaryOperator operation) {
        return character(c -> c == symbol).then(operand, (c, right) -> left -> operation.applyAsLong(left, right));
    }

    static final Parser<Long> DIGIT = character(Character::isDigit).map(c -> (long) (c - '0'));
    static final Parser<Long> ATOM = DIGIT.followedByAny(DIGIT.map(digit -> number -> number * 10 + digit))
            .or(character(c -> c == '(').then(later(() -> Combinators.SUM), (open, inner) -> inner)
                    .then(character(c -> c == ')'), (inner, close) -> inner));
    static final Parser<Long> PRODUCT = ATOM.followedByAny(operator('*', ATOM, (a, b) -> a * b));
    static final Parser<Long> SUM =
            PRODUCT.followedByAny(operator('+', PRODUCT, Long::sum).or(operator('-', PRODUCT, (a, b) -> a - b)));

    static String expression(SplittableRandom random, int depth) {
        if (depth == 0) return Integer.toString(random.nextInt(5000));
        String both = expression(random, depth - 1) + "+-*".charAt(random.nextInt(3)) + expression(random, depth - 1);
        return random.nextBoolean() ? "(" + both + ")" : both;
    }

    static long evaluate(int round, int n) {
        String text = expression(new SplittableRandom(round), 10);
        long hash = 0;
        for (int i = 0; i < n; i++) hash = mix(hash, SUM.parse(text, 0).orElseThrow().value);
        return hash;
    }

    public static void main(String[] args) throws Throwable {
        measure("combinators", 120, Combinators::evaluate);
    }

    private static final int ROUNDS = 20;

    interface Work {
        long run(int round, int n) throws Throwable;
    }

    static long mix(long hash, long value) {
        return hash * 1_000_003 + value;
    }

    /** Prints the checksum of all rounds, and the median time of the last half of them. */
    static void measure(String name, int n, Work work) throws Throwable {
        double[] millis = new double[ROUNDS];
        long checksum = 0;
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime();
            checksum = mix(checksum, work.run(round, n));
            millis[round] = (System.nanoTime() - start) / 1e6;
        }
        Arrays.sort(millis, ROUNDS / 2, ROUNDS);
        System.out.println(name + " " + checksum);
        System.err.println("metric " + name + " " + millis[ROUNDS * 3 / 4]);
    }
}
