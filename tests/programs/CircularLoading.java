// Two threads define the two ends of a circular hierarchy at once, each holding the lock that the other needs.
// jars: asm.jar
import java.util.concurrent.*;
import org.objectweb.asm.*;

public class CircularLoading extends ClassLoader {
    static { registerAsParallelCapable(); }
    final CountDownLatch bothLocked = new CountDownLatch(2);

    @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
        bothLocked.countDown();
        try { bothLocked.await(); } catch (InterruptedException e) { throw new ClassNotFoundException(name, e); }
        ClassWriter writer = new ClassWriter(0);
        writer.visit(Opcodes.V17, Opcodes.ACC_PUBLIC, name, null, name.equals("Hen") ? "Egg" : "Hen", null);
        byte[] bytes = writer.toByteArray();
        return defineClass(name, bytes, 0, bytes.length);
    }

    public static void main(String[] args) throws Exception {
        CircularLoading loader = new CircularLoading();
        ExecutorService pool = Executors.newFixedThreadPool(2);
        Future<?> hen = pool.submit(() -> loader.loadClass("Hen")), egg = pool.submit(() -> loader.loadClass("Egg"));
        for (Future<?> outcome : new Future<?>[] {hen, egg}) {
            try {
                System.out.println(outcome.get());
            } catch (ExecutionException e) {
                System.out.println(e.getCause().getClass());
            }
        }
        pool.shutdown();
    }
}
