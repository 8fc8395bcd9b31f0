// A first use of lambdas, streams, records, string concatenation and formatting.
import java.util.*;
import java.util.stream.Collectors;

public class HelloModern {
    record Drink(String name, int millilitres) {}

    public static void main(String[] args) {
        List<Drink> menu = List.of(new Drink("espresso", 30), new Drink("cortado", 120), new Drink("latte", 300));
        Map<Boolean, List<String>> bySize = menu.stream()
                .sorted(Comparator.comparing(Drink::name))
                .collect(Collectors.partitioningBy(d -> d.millilitres() > 100, Collectors.mapping(Drink::name, Collectors.toList())));
        System.out.println("Hello, " + menu.get(1) + " of " + menu.size() + ": " + bySize);
        System.out.printf("%.1f ml on average%n", menu.stream().mapToInt(Drink::millilitres).average().orElseThrow());
        System.out.println(menu.contains(new Drink("latte", 300)));
    }
}
