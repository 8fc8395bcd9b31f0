// Streams, collectors, optionals and composed lambdas over a list of orders.

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

public class OrderStreams {
    record Line(String product, int quantity, long cents) {
        long total() { return quantity * cents; }
    }

    record Order(int id, String region, List<Line> lines) {}

    static List<Order> orders(int seed) {
        SplittableRandom random = new SplittableRandom(seed);
        return IntStream.range(0, 1000).mapToObj(id -> new Order(id, "region" + random.nextInt(12),
                Stream.generate(() -> new Line("item" + random.nextInt(150), 1 + random.nextInt(9), random.nextLong(9000)))
                        .limit(1 + random.nextInt(6)).toList())).toList();
    }

    static long collect(int round, int n) {
        List<Order> orders = orders(round);
        long hash = 0;
        for (int i = 0; i < n; i++) {
            int skipped = i % 7;
            Map<String, Long> revenue = orders.stream().filter(order -> order.id % 7 != skipped)
                    .flatMap(order -> order.lines.stream())
                    .collect(Collectors.groupingBy(Line::product, Collectors.summingLong(Line::total)));
            String best = revenue.entrySet().stream()
                    .sorted(Map.Entry.<String, Long>comparingByValue().reversed().thenComparing(Map.Entry::getKey))
                    .limit(10).map(Map.Entry::getKey).collect(Collectors.joining(","));
            hash = mix(hash, best.hashCode() + orders.stream().skip(i % 990).map(Order::region).distinct().count());
        }
        return hash;
    }

    static long primitive(int round, int n) {
        return IntStream.range(0, n).mapToLong(i -> IntStream.range(i, i + 20_000).filter(x -> x % 3 != 0)
                .map(x -> x * 7 + round).asLongStream().map(x -> x * x >> 3).sum()).reduce(0, OrderStreams::mix);
    }

    static long shortPipelines(int round, int n) {
        List<Order> orders = orders(round);
        long sum = 0;
        for (int i = 0; i < n; i++) {
            int least = i % 9;
            List<Line> lines = orders.get(i % orders.size()).lines;
            sum += lines.stream().filter(line -> line.quantity > least).findFirst().map(Line::total).orElse(0L);
            if (lines.stream().anyMatch(line -> line.cents < least * 500)) sum++;
        }
        return sum;
    }

    static long compose(int round, int n) {
        Function<Integer, Integer> discount = price -> price - price / (5 + round);
        Function<Integer, Integer> priced = discount.andThen(price -> price + 499).compose((Integer price) -> price * 3);
        Predicate<Integer> even = price -> price % 2 == 0;
        Predicate<Integer> wanted = even.negate().or(price -> price % 5 == 0);
        long sum = 0;
        for (int i = 0; i < n; i++) sum += Optional.of(i & 0xffff).map(priced).filter(wanted).orElseGet(() -> round);
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        measure("stream_collect", 150, OrderStreams::collect);
        measure("stream_primitive", 600, OrderStreams::primitive);
        measure("stream_short", 220_000, OrderStreams::shortPipelines);
        measure("lambda_compose", 2_400_000, OrderStreams::compose);
    }

    private static final int ROUNDS = 10;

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
