import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A first program to run: {@code cortado java examples/Orders.java}. */
public class Orders {
    record Order(String drink, int cents) {}

    static final List<Order> MENU = List.of(
        new Order("espresso", 220), new Order("cortado", 310), new Order("flat white", 380), new Order("filter", 250));

    public static void main(String[] args) {
        System.out.printf("Java %s on %s%n", Runtime.version().feature(), System.getProperty("java.vm.name"));

        SplittableRandom customers = new SplittableRandom(1);
        Map<String, Long> takings = Stream.generate(() -> MENU.get(customers.nextInt(MENU.size())))
            .limit(1_000_000)
            .collect(Collectors.groupingBy(Order::drink, Collectors.summingLong(Order::cents)));

        System.out.println("Takings from a million orders:");
        takings.entrySet().stream()
            .sorted(Map.Entry.comparingByValue(Comparator.reverseOrder()))
            .forEach(line -> System.out.printf("  %-10s %,12.2f%n", line.getKey(), line.getValue() / 100.0));
    }
}
