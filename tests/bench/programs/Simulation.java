// Simulates a network of queues: a priority queue of events of several classes, listeners, and synchronized statistics.

import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.Stack;
import java.util.function.Consumer;
import java.util.stream.Stream;

public class Simulation {
    interface Event {
        long time();

        int station();
    }

    interface Urgent {}

    record Arrival(long time, int station) implements Event {}

    record Departure(long time, int station) implements Event {}

    record Failure(long time, int station) implements Event, Urgent {}

    record Repair(long time, int station) implements Event, Urgent {}

    record Audit(long time, int station) implements Event {}

    static final int STATIONS = 64;

    final SplittableRandom random;
    final Queue<Event> agenda = new PriorityQueue<>(Comparator.comparingLong(Event::time).thenComparingInt(Event::station));
    final List<Queue<Long>> waiting = Stream.<Queue<Long>>generate(ArrayDeque::new).limit(STATIONS).toList();
    final Map<String, Integer> counts = new Hashtable<>();
    final Stack<Event> alarms = new Stack<>();
    final List<Consumer<Event>> listeners = List.of(
            event -> counts.merge(event.getClass().getSimpleName(), 1, Integer::sum), this::watch, this::advance);
    long waited;

    Simulation(int seed) {
        random = new SplittableRandom(seed);
        for (int station = 0; station < STATIONS; station++) {
            agenda.addAll(List.of(new Arrival(0, station), new Failure(90, station), new Audit(50, station)));
        }
    }

    void watch(Event event) {
        if (event instanceof Urgent) alarms.push(event);
        else if (!alarms.isEmpty()) waited += alarms.pop().station();
    }

    void advance(Event event) {
        long next = event.time() + random.nextInt(1, 100);
        int station = event.station();
        if (event instanceof Arrival) {
            waiting.get(station).add(event.time());
            agenda.add(new Arrival(next, station));
            agenda.add(new Departure(next + 20, station));
        } else if (event instanceof Departure) {
            waited += event.time() - waiting.get(station).remove();
        } else if (event instanceof Failure) {
            agenda.add(new Repair(next, station));
        } else {
            agenda.add(event instanceof Repair ? new Failure(next + 200, station) : new Audit(next + 100, station));
        }
    }

    static long simulate(int round, int n) {
        Simulation simulation = new Simulation(round);
        for (int i = 0; i < n; i++) {
            Event event = simulation.agenda.remove();
            simulation.listeners.forEach(listener -> listener.accept(event));
        }
        return mix(simulation.waited, simulation.counts.hashCode());
    }

    public static void main(String[] args) throws Throwable {
        measure("simulation", 200_000, Simulation::simulate);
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
