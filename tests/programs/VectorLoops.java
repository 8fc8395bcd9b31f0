// Loops that the optimizer turns into vectors, over many lengths, with arrays that overlap and values at the edges.
// flags: -Xbatch
// collect-every: 20000
import java.util.Arrays;
import java.util.Random;

public class VectorLoops {
    static void ints(int[] to, int[] a, int n, int k) { for (int i = 0; i < n; i++) to[i] = Math.abs(a[i] >> k ^ to[i] << 3) * k - (a[i] >>> 33); }

    static void shifted(int[] to, int at, int[] a, int from, int n) { for (int i = 0; i < n; i++) to[at + i] = -a[from + i] + 1; }

    static void behind(int[] to, int[] a, int n) { for (int i = 1; i <= n - 1; i++) to[i] = a[i - 1] + a[i]; }

    static void bytes(byte[] to, byte[] a, int n, int k) { for (int i = 0; i < n; i++) to[i] = (byte) ((byte) (a[i] + k) ^ to[i] | 1); }

    static void halves(byte[] to, int n) { for (int i = 0; i < n; i++) to[i] = (byte) (to[i] * 3 >> 1); }

    static void chars(char[] to, byte[] a, int n) { for (int i = 0; i < n; i++) to[i] = (char) (to[i] * 31 + (a[i] & 0xff)); }

    static void longs(long[] to, int[] a, int n, int k) { for (int i = 0; i < n; i++) to[i] = (to[i] << k ^ to[i] >>> 7) + a[i]; }

    static void floats(float[] to, int[] a, int n, float k) { for (int i = 0; i < n; i++) to[i] = Math.abs(-a[i] / k) - to[i] * 0.5f; }

    static void doubles(double[] to, double[] a, int n) { for (int i = 0; i < n; i++) to[i] = -Math.sqrt(Math.fma(a[i], a[i], to[i])); }

    static long reduce(int[] a, byte[] b, int n, int start) {
        int sum = start, least = start, most = start, bits = start;
        for (int i = 0; i < n; i++) {
            sum = sum + a[i] * 3 - b[i];
            least = Math.min(least, a[i]);
            most = Math.max(b[i], most);
            bits ^= a[i];
        }
        long total = start;
        for (int i = 0; i < n; i++) total += a[i];
        return ((total * 31 + sum) * 31 + least) * 31 + most + bits;
    }

    static void prefix(int[] a, int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) a[i] = sum += a[i];
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        int size = 340;
        int[] a = random.ints(size).toArray(), b = random.ints(size).toArray();
        byte[] c = new byte[size], d = new byte[size];
        char[] e = new char[size];
        long[] f = random.longs(size).toArray();
        float[] g = new float[size];
        double[] h = new double[size], j = random.doubles(size).toArray();
        long hash = 0;
        for (int round = 0; round < 1500; round++) {
            int n = round % 3 == 0 ? round / 3 % 70 : 200 + round % 100, k = random.nextInt();
            a[round % size] = k;
            c[round % size] = (byte) k;
            ints(b, a, n, k);
            shifted(a, round % 23, round % 2 == 0 ? a : b, 11, n);
            behind(b, round % 5 == 0 ? b : a, n);
            bytes(d, round % 7 == 0 ? d : c, n, k);
            halves(c, n);
            chars(e, d, n);
            longs(f, b, n, k);
            floats(g, a, n, round % 97 + 1);
            Arrays.fill(h, 0, n, round % 11 == 0 ? -0.25 : round);
            doubles(h, j, n);
            prefix(b, n);
            hash = hash * 31 + reduce(b, d, n, k) + Double.hashCode(h[n / 2]);
            if (round % 300 == 299) {
                System.out.println(hash + " " + Arrays.deepHashCode(new Object[] {a, b, c, d, e, f, g, h}));
            }
        }
    }
}
