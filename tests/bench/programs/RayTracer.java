// A ray tracer whose immutable vectors, rays and hits are short-lived objects.

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

public class RayTracer {
    record Vec(double x, double y, double z) {
        Vec plus(Vec o) { return new Vec(x + o.x, y + o.y, z + o.z); }
        Vec minus(Vec o) { return new Vec(x - o.x, y - o.y, z - o.z); }
        Vec times(double k) { return new Vec(x * k, y * k, z * k); }
        double dot(Vec o) { return x * o.x + y * o.y + z * o.z; }
        Vec unit() { return times(1 / Math.sqrt(dot(this))); }
    }

    record Ray(Vec origin, Vec direction) {
        Vec at(double t) { return origin.plus(direction.times(t)); }
    }

    record Hit(Shape shape, double distance) {}

    interface Shape {
        Hit intersect(Ray ray);
        Vec normal(Vec point);
        Vec color(Vec point);
    }

    record Sphere(Vec center, double radius, Vec tint) implements Shape {
        public Hit intersect(Ray ray) {
            Vec offset = center.minus(ray.origin);
            double along = offset.dot(ray.direction), square = radius * radius - offset.dot(offset) + along * along;
            return along < 0 || square < 0 ? null : new Hit(this, along - Math.sqrt(square));
        }
        public Vec normal(Vec point) { return point.minus(center).unit(); }
        public Vec color(Vec point) { return tint; }
    }

    record Floor(double height) implements Shape {
        public Hit intersect(Ray ray) {
            return ray.direction.y > -1e-6 ? null : new Hit(this, (height - ray.origin.y) / ray.direction.y);
        }
        public Vec normal(Vec point) { return new Vec(0, 1, 0); }
        public Vec color(Vec point) {
            return ((long) (Math.floor(point.x) + Math.floor(point.z)) & 1) == 0 ? new Vec(1, 1, 1) : new Vec(0.1, 0.1, 0.2);
        }
    }

    static final Vec LIGHT = new Vec(-1, 2, -1).unit();

    static Hit nearest(List<Shape> scene, Ray ray) {
        Hit best = null;
        for (Shape shape : scene) {
            Hit hit = shape.intersect(ray);
            if (hit != null && hit.distance > 1e-6 && (best == null || hit.distance < best.distance)) best = hit;
        }
        return best;
    }

    static Vec trace(List<Shape> scene, Ray ray, int bounces) {
        Hit hit = nearest(scene, ray);
        if (hit == null) return new Vec(0.4, 0.6, 0.9).times(1 - Math.abs(ray.direction.y));
        Vec point = ray.at(hit.distance), normal = hit.shape.normal(point);
        double light = nearest(scene, new Ray(point, LIGHT)) == null ? Math.max(0.1, normal.dot(LIGHT)) : 0.1;
        Vec color = hit.shape.color(point).times(light);
        if (bounces == 0) return color;
        Vec mirrored = ray.direction.minus(normal.times(2 * normal.dot(ray.direction)));
        return color.times(0.7).plus(trace(scene, new Ray(point, mirrored), bounces - 1).times(0.3));
    }

    static long render(int round, int n) {
        List<Shape> scene = new ArrayList<>(List.of(new Floor(-1)));
        for (int i = 0; i < 12; i++) {
            scene.add(new Sphere(new Vec(i % 4 * 2 - 3, i % 3 * 0.4, 5 + i / 4 * 2), 0.8, new Vec(i / 12.0, 0.5, 1 - i / 12.0)));
        }
        long hash = 0;
        for (int frame = 0; frame < n; frame++) {
            Vec eye = new Vec(round * 0.02, 1 + frame * 0.005, 0);
            for (int y = 0; y < 75; y++) {
                for (int x = 0; x < 100; x++) {
                    Vec c = trace(scene, new Ray(eye, new Vec(x / 80.0 - 0.6, 0.3 - y / 80.0, 1).unit()), 3);
                    hash = mix(hash, (int) (c.x * 255) << 16 | (int) (c.y * 255) << 8 | (int) (c.z * 255));
                }
            }
        }
        return hash;
    }

    public static void main(String[] args) throws Throwable {
        measure("ray_tracer", 35, RayTracer::render);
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
