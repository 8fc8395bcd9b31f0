// The methods of the class library that the VM replaces, over many lengths and at their edges.
// collect-every: 20000
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.*;
import java.util.zip.*;
import javax.crypto.Cipher;
import javax.crypto.spec.*;

public class LibraryKernels {
    static final Random random = new Random(1);
    static final int[] LENGTHS = {0, 1, 3, 4, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 300, 1000};
    static long sum;

    static void add(long value) { sum = sum * 1_000_003 + value; }

    static void add(byte[] bytes) { for (byte b : bytes) add(b); }

    static void report(String name) {
        System.out.println(name + " " + sum);
        sum = 0;
    }

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    static String text(int length, String alphabet) {
        char[] chars = new char[length];
        for (int i = 0; i < length; i++) chars[i] = alphabet.charAt(random.nextInt(i == length - 1 ? alphabet.length() : 2));
        return new String(chars);
    }

    static void strings() {
        String[] alphabets = {"ab", "ab\u00e9", "ab\u0161", "a\u0100\u0001"};
        for (int length : LENGTHS) for (String first : alphabets) for (String second : alphabets) {
            String a = text(length, first), b = a.substring(0, length / 2) + text(length - length / 2, second), needle = text(3, second);
            add(a.hashCode());
            add(a.compareTo(b));
            add(a.compareTo(a + b));
            add(a.equals(b) || !a.equals(new String(a.toCharArray())) ? 1 : 0);
            add(a.indexOf(needle) + 7 * a.indexOf(needle, length / 3) + 11 * a.indexOf("", length));
            add(a.indexOf(second.charAt(second.length() - 1)) + 7 * a.indexOf('b', length - 2) + 11 * a.indexOf(-1));
            add(new StringBuilder(a).append(b).indexOf(needle, 1));
            add(new String(a.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8).hashCode());
            add(Arrays.hashCode(a.getBytes(StandardCharsets.ISO_8859_1)));
            add(StandardCharsets.ISO_8859_1.encode(CharBuffer.wrap(b.toCharArray())).hashCode());
            add(StandardCharsets.US_ASCII.encode(CharBuffer.wrap(b.toCharArray())).hashCode());
        }
        try {
            "\u0161abc".getChars(0, 4, new char[3], 0);
        } catch (IndexOutOfBoundsException e) {
            add(1);
        }
    }

    static void arrays() {
        for (int length : LENGTHS) {
            byte[] a = bytes(length), b = a.clone();
            int[] ints = random.ints(length).toArray(), others = ints.clone();
            add(Arrays.mismatch(a, b) + Arrays.hashCode(a) + Arrays.hashCode(ints) + Arrays.hashCode((int[]) null));
            if (length == 0) continue;
            b[random.nextInt(length)]++;
            others[random.nextInt(length)] ^= 1 << 24;
            add(Arrays.mismatch(a, b) + 7 * Arrays.compare(ints, others));
            add(ByteBuffer.allocateDirect(length).put(a).flip().mismatch(ByteBuffer.wrap(b)));
        }
        double[] nans = new double[9], otherNans = new double[9];
        nans[4] = Double.NaN;
        otherNans[4] = Double.longBitsToDouble(0x7ff8000000000001L);
        add(Arrays.mismatch(nans, otherNans));
    }

    static void checksums() throws Exception {
        for (int length : LENGTHS) {
            byte[] data = bytes(length + 1);
            for (Checksum checksum : new Checksum[] {new CRC32(), new CRC32C(), new Adler32()}) {
                checksum.update(200);
                checksum.update(data, 1, length);
                checksum.update(ByteBuffer.allocateDirect(length + 1).put(data).position(1));
                add(checksum.getValue());
            }
            for (String name : List.of("MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-512")) add(MessageDigest.getInstance(name).digest(data));
        }
    }

    static void base64() {
        for (int length : LENGTHS) {
            byte[] data = bytes(length), text = Base64.getEncoder().encode(data);
            add(text);
            add(Base64.getDecoder().decode(text));
            add(Base64.getUrlDecoder().decode(Base64.getUrlEncoder().withoutPadding().encode(data)));
            add(Base64.getMimeDecoder().decode(Base64.getMimeEncoder().encode(data)));
            try {
                add(Base64.getUrlDecoder().decode(text));
            } catch (IllegalArgumentException e) {
                add(e.getMessage().hashCode());
            }
        }
    }

    static void numbers() {
        for (int length : LENGTHS) {
            BigInteger a = new BigInteger(1, bytes(length)), b = new BigInteger(1, bytes(length / 3 + 5)).setBit(0);
            BigInteger ones = BigInteger.ONE.shiftLeft(8 * length + 8).subtract(BigInteger.ONE);
            add(a.multiply(b).hashCode() + a.pow(2).hashCode() + ones.pow(2).hashCode());
            add(a.modPow(BigInteger.valueOf(65537), b).hashCode() + b.modPow(BigInteger.valueOf(37), ones).hashCode());
        }
        double[] edges = {0, -0.0, 1, -1, 2, 0.5, -3, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY};
        for (double x : edges) {
            for (double y : edges) add(Float.floatToIntBits((float) Math.pow(x, y)));
            for (double y : new double[] {Math.sin(x), Math.cos(x), Math.tan(x), Math.exp(x), Math.log(x)}) add(Float.floatToIntBits((float) y));
        }
    }

    static void ciphers() throws Exception {
        for (int keyLength = 16; keyLength <= 32; keyLength += 8) for (int length : new int[] {0, 5, 16, 128, 133, 400}) {
            SecretKeySpec key = new SecretKeySpec(bytes(keyLength), "AES");
            byte[] data = bytes(length), start = bytes(16);
            Arrays.fill(start, 7, 16, (byte) -1);
            roundTrip("AES/CBC/PKCS5Padding", key, new IvParameterSpec(start), data);
            roundTrip("AES/CTR/NoPadding", key, new IvParameterSpec(start), data);
            roundTrip("AES/GCM/NoPadding", key, new GCMParameterSpec(128, bytes(12)), data);
            roundTrip("ChaCha20", new SecretKeySpec(bytes(32), "ChaCha20"), new ChaCha20ParameterSpec(bytes(12), -20), data);
        }
    }

    /** Encrypts in two uneven parts, and decrypts in place. */
    static void roundTrip(String name, SecretKeySpec key, java.security.spec.AlgorithmParameterSpec parameters, byte[] data) throws Exception {
        Cipher cipher = Cipher.getInstance(name);
        cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
        byte[] sealed = new byte[data.length + 32];
        int split = data.length / 3, length = cipher.update(data, 0, split, sealed);
        length += cipher.doFinal(data, split, data.length - split, sealed, length);
        add(sealed);
        cipher = Cipher.getInstance(name);
        cipher.init(Cipher.DECRYPT_MODE, key, parameters);
        length = cipher.doFinal(sealed, 0, length, sealed);
        if (!Arrays.equals(data, Arrays.copyOf(sealed, length))) System.out.println(name + " fails at " + data.length);
    }

    public static void main(String[] args) throws Exception {
        strings();
        report("strings");
        arrays();
        report("arrays");
        checksums();
        report("checksums");
        base64();
        report("base64");
        numbers();
        report("numbers");
        ciphers();
        report("ciphers");
    }
}
