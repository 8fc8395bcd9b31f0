// A recursive-descent JSON parser and a writer, over generated documents.

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

public class JsonText {
    static final class Parser {
        private final String text;
        private int at;

        Parser(String text) { this.text = text; }

        private boolean accept(char wanted) {
            while (Character.isWhitespace(text.charAt(at))) at++;
            if (text.charAt(at) != wanted) return false;
            at++;
            return true;
        }

        Object value() {
            if (accept('{')) {
                Map<String, Object> map = new LinkedHashMap<>();
                while (!accept('}')) {
                    String key = (String) value();
                    if (!accept(':')) throw new IllegalArgumentException("no colon at " + at);
                    map.put(key, value());
                    accept(',');
                }
                return map;
            }
            if (accept('[')) {
                List<Object> list = new ArrayList<>();
                while (!accept(']')) {
                    list.add(value());
                    accept(',');
                }
                return list;
            }
            if (accept('"')) {
                StringBuilder out = new StringBuilder();
                for (char c; (c = text.charAt(at++)) != '"'; ) out.append(c == '\\' ? text.charAt(at++) : c);
                return out.toString();
            }
            int from = at;
            while (Character.isLetterOrDigit(text.charAt(at)) || text.charAt(at) == '-') at++;
            String word = text.substring(from, at);
            return switch (word) {
                case "true" -> Boolean.TRUE;
                case "false" -> Boolean.FALSE;
                case "null" -> null;
                default -> Long.valueOf(word);
            };
        }
    }

    static StringBuilder print(Object value, StringBuilder out) {
        if (value instanceof Map<?, ?> map) {
            out.append('{');
            map.forEach((key, item) -> print(item, print(key, separate(out)).append(": ")));
            return out.append('}');
        }
        if (value instanceof List<?> list) {
            out.append('[');
            for (Object item : list) print(item, separate(out));
            return out.append(']');
        }
        if (!(value instanceof String string)) return out.append(value);
        out.append('"');
        for (char c : string.toCharArray()) (c == '"' || c == '\\' ? out.append('\\') : out).append(c);
        return out.append('"');
    }

    static StringBuilder separate(StringBuilder out) {
        char last = out.charAt(out.length() - 1);
        return last == '{' || last == '[' ? out : out.append(",\n ");
    }

    static List<Object> document(int seed) {
        SplittableRandom random = new SplittableRandom(seed);
        List<Object> items = new ArrayList<>();
        for (int i = 0; i < 200; i++) {
            Map<String, Object> item = new LinkedHashMap<>();
            item.put("id", random.nextLong(-1000, 10_000_000));
            item.put("title", "the \"" + Long.toString(random.nextLong(), 36) + "\" edition");
            item.put("stocked", random.nextInt(3) == 0 ? null : random.nextBoolean());
            item.put("prices", Map.of("history", random.longs(random.nextInt(8), 0, 5000).boxed().toList()));
            items.add(item);
        }
        return items;
    }

    static long parse(int round, int n) {
        String text = print(document(round), new StringBuilder()).toString();
        long hash = 0;
        for (int i = 0; i < n; i++) hash = mix(hash, new Parser("[" + i + "," + text + "]").value().hashCode());
        return hash;
    }

    static long write(int round, int n) {
        List<Object> items = document(round);
        long hash = 0;
        for (int i = 0; i < n; i++) {
            Collections.rotate(items, 1);
            hash = mix(hash, print(items, new StringBuilder()).toString().hashCode());
        }
        return hash;
    }

    public static void main(String[] args) throws Throwable {
        measure("json_parse", 480, JsonText::parse);
        measure("json_write", 350, JsonText::write);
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
