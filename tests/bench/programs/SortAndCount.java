// Sorting with comparators, and hash maps and tree maps with boxed keys.

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;

public class SortAndCount {
    record Person(String name, int age, double score) {}

    record Cell(int x, int y) {}

    static final List<Comparator<Person>> ORDERS = List.of(
            Comparator.comparing(Person::name).thenComparingInt(Person::age),
            Comparator.comparingInt(Person::age).reversed().thenComparing(Person::name),
            (a, b) -> Double.compare(a.score, b.score));

    static long sortPeople(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        List<Person> people = new ArrayList<>();
        for (int i = 0; i < 2000; i++) people.add(new Person("name" + random.nextInt(900), random.nextInt(90), random.nextDouble()));
        long hash = 0;
        for (int pass = 0; pass < n; pass++) {
            for (Comparator<Person> order : ORDERS) {
                people.sort(order);
                for (int i = pass % 50; i < people.size(); i += 50) hash = mix(hash, people.get(i).age);
            }
        }
        return hash;
    }

    static long sortInts(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        long hash = 0;
        for (int pass = 0; pass < n; pass++) {
            int[] values = random.ints(10_000).toArray();
            Arrays.sort(values);
            hash = mix(hash, values[pass % values.length] + Arrays.binarySearch(values, pass));
        }
        return hash;
    }

    static long countBoxed(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        Map<Integer, Long> counts = new HashMap<>();
        long sum = 0;
        for (int i = 0; i < n; i++) {
            counts.merge(random.nextInt(20_000), (long) i, Long::sum);
            sum += counts.getOrDefault(random.nextInt(20_000), -1L);
            if (i % 4 == 0) counts.remove(random.nextInt(20_000));
        }
        for (Map.Entry<Integer, Long> entry : counts.entrySet()) sum += entry.getKey() * entry.getValue();
        return sum;
    }

    static long countCells(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        Map<Cell, Integer> visits = new HashMap<>();
        long sum = 0;
        for (int i = 0; i < n; i++) {
            Cell cell = new Cell(random.nextInt(300), random.nextInt(40));
            Integer before = visits.get(cell);
            visits.put(cell, before == null ? 1 : before + 1);
            if (before != null) sum += before;
        }
        return mix(sum, visits.size());
    }

    static long ordered(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        TreeMap<Long, Integer> map = new TreeMap<>();
        long sum = 0;
        for (int i = 0; i < n; i++) {
            map.put(random.nextLong(1_000_000), i);
            Long above = map.ceilingKey(random.nextLong(1_000_000));
            if (above != null && map.size() > 5000) sum += map.remove(above);
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        measure("sort_comparators", 16, SortAndCount::sortPeople);
        measure("sort_primitives", 22, SortAndCount::sortInts);
        measure("hash_map_boxed", 160_000, SortAndCount::countBoxed);
        measure("hash_map_records", 400_000, SortAndCount::countCells);
        measure("tree_map", 60_000, SortAndCount::ordered);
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
