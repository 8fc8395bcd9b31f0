// Shortest paths, breadth-first search and page rank on a graph of objects.

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;

public class GraphSearch {
    static final class Vertex {
        final List<Edge> edges = new ArrayList<>();
        int distance;
        double rank, incoming;
    }

    record Edge(Vertex to, int weight) {}

    record Visit(Vertex vertex, int distance) implements Comparable<Visit> {
        public int compareTo(Visit other) { return Integer.compare(distance, other.distance); }
    }

    static final Vertex[] GRAPH = build(8000);

    static Vertex[] build(int size) {
        SplittableRandom random = new SplittableRandom(1);
        Vertex[] graph = new Vertex[size];
        Arrays.setAll(graph, i -> new Vertex());
        for (int i = 0; i < size; i++) {
            graph[i].edges.add(new Edge(graph[(i + 1) % size], 100));
            for (int e = random.nextInt(8); e > 0; e--) graph[i].edges.add(new Edge(graph[random.nextInt(size)], 1 + random.nextInt(99)));
        }
        return graph;
    }

    static Vertex restart(int index) {
        for (Vertex vertex : GRAPH) vertex.distance = Integer.MAX_VALUE;
        Vertex source = GRAPH[index % GRAPH.length];
        source.distance = 0;
        return source;
    }

    static long dijkstra(int round, int n) {
        long sum = 0;
        for (int i = 0; i < n; i++) {
            Queue<Visit> queue = new PriorityQueue<>(List.of(new Visit(restart(round * 631 + i), 0)));
            for (Visit visit; (visit = queue.poll()) != null; ) {
                if (visit.distance > visit.vertex.distance) continue;
                sum += visit.distance;
                for (Edge edge : visit.vertex.edges) {
                    int through = visit.distance + edge.weight;
                    if (through < edge.to.distance) queue.add(new Visit(edge.to, edge.to.distance = through));
                }
            }
        }
        return sum;
    }

    static long breadthFirst(int round, int n) {
        long sum = 0;
        for (int i = 0; i < n; i++) {
            Queue<Vertex> queue = new ArrayDeque<>(List.of(restart(round * 733 + i)));
            for (Vertex vertex; (vertex = queue.poll()) != null; ) {
                sum += vertex.distance;
                for (Edge edge : vertex.edges) {
                    if (edge.to.distance != Integer.MAX_VALUE) continue;
                    edge.to.distance = vertex.distance + 1;
                    queue.add(edge.to);
                }
            }
        }
        return sum;
    }

    static long pageRank(int round, int n) {
        double damping = 0.8 + round * 0.01;
        for (int i = 0; i < n; i++) {
            for (Vertex vertex : GRAPH) {
                double share = vertex.rank / vertex.edges.size();
                vertex.edges.forEach(edge -> edge.to.incoming += share);
            }
            for (Vertex vertex : GRAPH) {
                vertex.rank = 1 - damping + damping * vertex.incoming;
                vertex.incoming = 0;
            }
        }
        return Arrays.stream(GRAPH).mapToLong(vertex -> Double.doubleToLongBits(vertex.rank)).sum();
    }

    public static void main(String[] args) throws Throwable {
        measure("dijkstra", 23, GraphSearch::dijkstra);
        measure("breadth_first", 99, GraphSearch::breadthFirst);
        measure("page_rank", 310, GraphSearch::pageRank);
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
