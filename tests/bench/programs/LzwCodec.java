// An LZW compressor and decompressor with twelve-bit codes and a hashed dictionary.

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.SplittableRandom;

public class LzwCodec {
    static final int CODES = 4096;

    static final class Bits {
        final byte[] bytes;
        int position, pending, count;

        Bits(byte[] bytes) { this.bytes = bytes; }

        void write(int code) {
            pending = pending << 12 | code;
            for (count += 12; count >= 8; count -= 8) bytes[position++] = (byte) (pending >>> count - 8);
        }

        int read() {
            for (; count < 12; count += 8) pending = pending << 8 | bytes[position++] & 0xff;
            count -= 12;
            return pending >>> count & CODES - 1;
        }
    }

    static byte[] compress(byte[] input) {
        int[] keys = new int[2 * CODES];
        short[] codes = new short[2 * CODES];
        Bits out = new Bits(new byte[input.length * 2 + 4]);
        int next = 256, prefix = input[0] & 0xff;
        for (int i = 1; i < input.length; i++) {
            int key = prefix << 8 | input[i] & 0xff, slot = key * 0x9e3779b1 >>> 19;
            while (codes[slot] != 0 && keys[slot] != key) slot = slot + 1 & keys.length - 1;
            if (codes[slot] != 0) {
                prefix = codes[slot];
                continue;
            }
            out.write(prefix);
            if (next < CODES) {
                keys[slot] = key;
                codes[slot] = (short) next++;
            }
            prefix = input[i] & 0xff;
        }
        out.write(prefix);
        out.write(0);
        return Arrays.copyOf(out.bytes, out.position);
    }

    static byte[] expand(byte[] packed, int length) {
        byte[] out = new byte[length];
        int[] starts = new int[CODES], lengths = new int[CODES];
        Bits in = new Bits(packed);
        for (int at = 0, next = 256; at < length; ) {
            int code = in.read(), from = at;
            if (code < 256) out[at++] = (byte) code;
            else for (int i = 0; i < lengths[code]; i++) out[at++] = out[starts[code] + i];
            if (next < CODES) {
                starts[next] = from;
                lengths[next++] = at - from + 1;
            }
        }
        return out;
    }

    static byte[] sample(int seed) {
        String[] words = "the of and coffee milk steam cup morning bean roast water press grind bitter sweet".split(" ");
        SplittableRandom random = new SplittableRandom(seed);
        StringBuilder text = new StringBuilder();
        while (text.length() < 100_000) text.append(words[random.nextInt(words.length)]).append(random.nextInt(9) == 0 ? ".\n" : " ");
        return text.toString().getBytes(StandardCharsets.US_ASCII);
    }

    static long compressAll(int round, int n) {
        byte[] text = sample(round);
        long hash = 0;
        for (int i = 0; i < n; i++) {
            text[i % text.length]++;
            hash = mix(hash, Arrays.hashCode(compress(text)));
        }
        return hash;
    }

    static long expandAll(int round, int n) {
        byte[] text = sample(round), packed = compress(text);
        long hash = 0;
        for (int i = 0; i < n; i++) {
            byte[] restored = expand(packed, text.length);
            if (!Arrays.equals(restored, text)) throw new AssertionError("the round trip changed the text");
            hash = mix(hash, restored[i % restored.length]);
        }
        return hash;
    }

    public static void main(String[] args) throws Throwable {
        measure("lzw_compress", 68, LzwCodec::compressAll);
        measure("lzw_expand", 250, LzwCodec::expandAll);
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
