// Floating-point loops: an n-body simulation, a fast Fourier transform and matrix multiplication.

import java.util.Arrays;
import java.util.SplittableRandom;

public class Numerics {
    static final class Body {
        double x, y, z, vx, vy, vz, mass;
    }

    static void advance(Body[] bodies, double dt) {
        for (int i = 0; i < bodies.length; i++) {
            Body a = bodies[i];
            for (int j = i + 1; j < bodies.length; j++) {
                Body b = bodies[j];
                double dx = a.x - b.x, dy = a.y - b.y, dz = a.z - b.z;
                double square = dx * dx + dy * dy + dz * dz + 0.01, pull = dt / (square * Math.sqrt(square));
                a.vx -= dx * b.mass * pull;
                a.vy -= dy * b.mass * pull;
                a.vz -= dz * b.mass * pull;
                b.vx += dx * a.mass * pull;
                b.vy += dy * a.mass * pull;
                b.vz += dz * a.mass * pull;
            }
        }
        for (Body body : bodies) {
            body.x += dt * body.vx;
            body.y += dt * body.vy;
            body.z += dt * body.vz;
        }
    }

    static long nBody(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        Body[] bodies = new Body[8];
        for (int i = 0; i < bodies.length; i++) {
            Body body = bodies[i] = new Body();
            body.x = random.nextDouble(10);
            body.y = random.nextDouble(10);
            body.z = random.nextDouble(10);
            body.mass = random.nextDouble(1, 2);
        }
        for (int step = 0; step < n; step++) advance(bodies, 0.001);
        return Arrays.stream(bodies).mapToLong(b -> Double.doubleToLongBits(b.x + b.y + b.z)).sum();
    }

    static void transform(double[] re, double[] im, double[] cos, double[] sin) {
        int size = re.length;
        for (int i = 0; i < size; i++) {
            int j = Integer.reverse(i) >>> Integer.numberOfLeadingZeros(size) + 1;
            if (j <= i) continue;
            double r = re[i], m = im[i];
            re[i] = re[j];
            im[i] = im[j];
            re[j] = r;
            im[j] = m;
        }
        for (int half = 1; half < size; half *= 2) {
            int stride = size / half / 2;
            for (int base = 0; base < size; base += 2 * half) {
                for (int a = base, k = 0; a < base + half; a++, k += stride) {
                    int b = a + half;
                    double r = re[b] * cos[k] + im[b] * sin[k], m = im[b] * cos[k] - re[b] * sin[k];
                    re[b] = re[a] - r;
                    im[b] = im[a] - m;
                    re[a] += r;
                    im[a] += m;
                }
            }
        }
    }

    static long fft(int round, int n) {
        int size = 4096;
        double[] signal = new SplittableRandom(round).doubles(size).toArray(), cos = new double[size / 2], sin = new double[size / 2];
        Arrays.setAll(cos, k -> StrictMath.cos(2 * Math.PI * k / size));
        Arrays.setAll(sin, k -> StrictMath.sin(2 * Math.PI * k / size));
        long hash = 0;
        for (int i = 0; i < n; i++) {
            signal[i % size] += 1;
            double[] re = signal.clone(), im = new double[size];
            transform(re, im, cos, sin);
            hash = mix(hash, Double.doubleToLongBits(re[i % size] + im[i * 7 % size]));
        }
        return hash;
    }

    static double[][] product(double[][] a, double[][] b) {
        double[][] c = new double[a.length][b[0].length];
        for (int i = 0; i < a.length; i++) {
            for (int k = 0; k < b.length; k++) {
                double factor = a[i][k];
                double[] from = b[k], to = c[i];
                for (int j = 0; j < to.length; j++) to[j] += factor * from[j];
            }
        }
        return c;
    }

    static long multiply(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        double[][] step = new double[128][];
        Arrays.setAll(step, i -> random.doubles(128, 0, 1 / 64.0).toArray());
        double[][] power = step;
        for (int i = 0; i < n; i++) power = product(power, step);
        return Arrays.deepHashCode(power);
    }

    public static void main(String[] args) throws Throwable {
        measure("n_body", 220_000, Numerics::nBody);
        measure("fft", 320, Numerics::fft);
        measure("matrix_multiply", 110, Numerics::multiply);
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
