// Encodes messages into a buffer and decodes them, with fields that are found by reflection, and through streams.

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Comparator;
import java.util.SplittableRandom;

public class WireFormat {
    static class Quote {
        String symbol;
        long time;
        double price;
        int size;
    }

    static final Field[] FIELDS =
            Arrays.stream(Quote.class.getDeclaredFields()).sorted(Comparator.comparing(Field::getName)).toArray(Field[]::new);

    static void putVarint(ByteBuffer buffer, long value) {
        for (; value >>> 7 != 0; value >>>= 7) buffer.put((byte) (value | 0x80));
        buffer.put((byte) value);
    }

    static long getVarint(ByteBuffer buffer) {
        long value = 0;
        for (int shift = 0; ; shift += 7) {
            byte next = buffer.get();
            value |= (next & 0x7fL) << shift;
            if (next >= 0) return value;
        }
    }

    static byte[] encode(Quote quote, ByteBuffer buffer) throws ReflectiveOperationException {
        buffer.clear();
        for (Field field : FIELDS) {
            Object value = field.get(quote);
            if (value instanceof String text) {
                byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
                buffer.put((byte) bytes.length).put(bytes);
            } else if (value instanceof Double number) {
                buffer.putDouble(number);
            } else {
                putVarint(buffer, ((Number) value).longValue());
            }
        }
        return Arrays.copyOf(buffer.array(), buffer.position());
    }

    static Quote decode(ByteBuffer buffer) throws ReflectiveOperationException {
        Quote quote = Quote.class.getDeclaredConstructor().newInstance();
        for (Field field : FIELDS) {
            if (field.getType() == String.class) {
                byte[] bytes = new byte[buffer.get()];
                buffer.get(bytes);
                field.set(quote, new String(bytes, StandardCharsets.UTF_8));
            } else if (field.getType() == double.class) {
                field.setDouble(quote, buffer.getDouble());
            } else if (field.getType() == int.class) {
                field.set(quote, (int) getVarint(buffer));
            } else {
                field.set(quote, getVarint(buffer));
            }
        }
        return quote;
    }

    static long exchange(int round, int n) throws Exception {
        SplittableRandom random = new SplittableRandom(round);
        ByteArrayOutputStream wire = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(wire);
        ByteBuffer buffer = ByteBuffer.allocate(64);
        for (int i = 0; i < n; i++) {
            Quote quote = new Quote();
            quote.symbol = "SYM" + random.nextInt(500);
            quote.time = random.nextLong(1L << 40);
            quote.price = random.nextInt(100_000) / 100.0;
            quote.size = random.nextInt(1000);
            byte[] frame = encode(quote, buffer);
            out.writeInt(frame.length);
            out.write(frame);
        }
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(wire.toByteArray()));
        long hash = 0;
        for (int i = 0; i < n; i++) {
            Quote quote = decode(ByteBuffer.wrap(in.readNBytes(in.readInt())));
            hash = mix(hash, quote.symbol.hashCode() + quote.time + (long) quote.price + quote.size);
        }
        return hash;
    }

    public static void main(String[] args) throws Throwable {
        measure("wire_format", 120_000, WireFormat::exchange);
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
