// Writes and digests a server's log: formatting, regular expressions, splitting, and collectors.

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

public class AccessLog {
    record Hit(String host, String section, int status, long bytes) {}

    static final Pattern LINE = Pattern.compile("^(\\S+) \"(GET|POST|PUT) (/[\\w/.]*)(?:\\?\\S*)?\" (\\d{3}) (\\d+)$");
    static final List<String> METHODS = List.of("GET", "GET", "POST", "PUT", "HEAD");
    static final List<String> SECTIONS = List.of("Shop", "images", "API", "help", "account");

    static String write(SplittableRandom random, int lines) {
        StringBuilder log = new StringBuilder();
        for (int i = 0; i < lines; i++) {
            log.append(String.format(Locale.ROOT, "host-%02x \"%s /%s/%d.html%s\" %d %d\n", random.nextInt(200),
                    METHODS.get(random.nextInt(5)), SECTIONS.get(random.nextInt(5)), random.nextInt(9999),
                    i % 3 == 0 ? "?page=2" : "", 200 + 101 * random.nextInt(4), random.nextInt(50_000)));
        }
        return log.toString();
    }

    static Hit read(Matcher line) {
        String section = line.group(3).split("/")[1].toLowerCase(Locale.ROOT);
        return new Hit(line.group(1), section, Integer.parseInt(line.group(4)), Long.parseLong(line.group(5)));
    }

    static long digest(int round, int n) {
        List<Hit> hits = write(new SplittableRandom(round), n).lines().map(LINE::matcher).filter(Matcher::matches)
                .map(AccessLog::read).toList();
        Map<String, Map<Integer, Long>> traffic = hits.stream().collect(Collectors.groupingBy(Hit::section, TreeMap::new,
                Collectors.groupingBy(Hit::status, Collectors.summingLong(Hit::bytes))));
        String failing = hits.stream().filter(hit -> hit.status >= 500).map(Hit::host).distinct().sorted()
                .collect(Collectors.joining(","));
        return mix(traffic.hashCode(), failing.hashCode());
    }

    public static void main(String[] args) throws Throwable {
        measure("access_log", 25_000, AccessLog::digest);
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
