// JniReferences, frames, classes and exceptions in JNI, with legal habits that a careless checker would report.
import java.io.InputStream;
import java.util.Arrays;

public class JniReferences {
    public static class Guest {
        @Override public String toString() { return "guest"; }
    }

    static native void kinds(Object value);
    static native String frames(int count);
    static native void watch(Object value);
    static native Object watched();
    static native void hold(Object[] values);
    static native int release();
    static native void borrow(int[] values);
    static native void giveBack();
    static native void relations(Object value, Object thread);
    static native Object moduleOf(Class<?> type);
    static native Class<?> define(ClassLoader loader, byte[] bytes);
    static native void raise(int which, Throwable given);
    static native void cleanUpWhileFailing(String text, int[] values);

    static void fail() {
        throw new ArithmeticException("from Java");
    }

    static void collect() {
        System.gc();
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("JniReferences");
        kinds("value");
        System.out.println(frames(1000));

        Object kept = new StringBuilder("kept");
        watch(kept);
        collect();
        System.out.println("weak, reachable: " + (watched() == kept));
        watch(new Object());
        collect();
        System.out.println("weak, unreachable: " + watched());

        Object[] many = new Object[2000];
        Arrays.setAll(many, int[]::new);
        hold(many);
        Arrays.fill(many, null);
        int[] lent = {1, 2, 3};
        borrow(lent);
        collect();
        giveBack();
        System.out.println(release() + " " + Arrays.toString(lent));

        relations(new String[0][], Thread.currentThread());
        System.out.println(moduleOf(String.class) + " " + (moduleOf(JniReferences.class) == JniReferences.class.getModule()));
        try (InputStream in = JniReferences.class.getResourceAsStream("JniReferences$Guest.class")) {
            ClassLoader loader = new ClassLoader(null) { };
            Class<?> guest = define(loader, in.readAllBytes());
            System.out.println(guest.getConstructor().newInstance() + " " + (guest.getClassLoader() == loader) + " " + (guest == Guest.class));
        }

        for (int which = 0; which < 10; which++) {
            try {
                raise(which, new java.io.IOException("given"));
                System.out.println(which + " returned");
            } catch (Throwable t) {
                System.out.println(which + " " + (which < 4 ? t + " in " + t.getStackTrace()[0].getMethodName() : t.getClass()));
            }
        }
        try {
            cleanUpWhileFailing("text", lent);
        } catch (ArithmeticException e) {
            System.out.println(e.getMessage() + " " + Arrays.toString(lent) + " " + Thread.holdsLock(lent));
        }
    }
}
