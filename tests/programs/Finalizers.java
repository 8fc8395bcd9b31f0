// An object is finalized once, and only if Object's constructor has returned for it or it is a clone.
// collect-every: 20000
import java.lang.reflect.Field;
import java.util.concurrent.atomic.AtomicIntegerArray;

@SuppressWarnings({"deprecation", "removal"})
public class Finalizers {
    enum Way { NEW, FAILS_BEFORE, FAILS_AFTER, UNSAFE, CLONE, REFLECTION, SHARED_BASE }

    static final int EACH = 4000;
    static final AtomicIntegerArray finalized = new AtomicIntegerArray(Way.values().length);
    static final RuntimeException FAILURE = new RuntimeException();
    static Object sink;

    static int fail() { throw FAILURE; }

    static class Base implements Cloneable {
        Base(int unused) {}
    }

    static class Counted extends Base {
        Way way;
        Counted() { this(Way.REFLECTION); }
        Counted(Way way) {
            super(0);
            this.way = way;
            if (way == Way.FAILS_AFTER) fail();
        }
        Counted copy() throws Exception { return (Counted) clone(); }
        @Override protected void finalize() { finalized.incrementAndGet((way == null ? Way.UNSAFE : way).ordinal()); }
    }

    static class Stillborn extends Base {
        Stillborn() { super(fail()); }
        @Override protected void finalize() { finalized.incrementAndGet(Way.FAILS_BEFORE.ordinal()); }
    }

    /** Its constructor is optimized before it has seen a receiver with a finalizer. */
    static class Shared {
        long sum;
        Shared(int count) { for (int i = 0; i < count; i++) sum += i; }
    }

    static class Late extends Shared {
        Late() { super(3); }
        @Override protected void finalize() { finalized.incrementAndGet(Way.SHARED_BASE.ordinal()); }
    }

    static final Counted ORIGINAL = new Counted(Way.CLONE);

    static Object make(Way way, sun.misc.Unsafe unsafe) throws Exception {
        return switch (way) {
            case NEW, FAILS_AFTER -> new Counted(way);
            case FAILS_BEFORE -> new Stillborn();
            case UNSAFE -> unsafe.allocateInstance(Counted.class);
            case CLONE -> ORIGINAL.copy();
            case REFLECTION -> Counted.class.getDeclaredConstructor().newInstance();
            case SHARED_BASE -> new Late();
        };
    }

    public static void main(String[] args) throws Exception {
        Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        for (int i = 0; i < 5 * EACH; i++) sink = new Shared(i & 7);
        for (Way way : Way.values()) {
            for (int i = 0; i < EACH; i++) {
                try {
                    make(way, (sun.misc.Unsafe) field.get(null));
                } catch (RuntimeException failure) {
                    if (failure != FAILURE) throw failure;
                }
            }
        }
        for (int round = 0; round < 3; round++) {
            System.gc();
            System.runFinalization();
        }
        // The finalizer thread may still be in its last call.
        for (Way way : new Way[] {Way.NEW, Way.FAILS_AFTER, Way.CLONE, Way.REFLECTION, Way.SHARED_BASE}) {
            while (finalized.get(way.ordinal()) < EACH) {
                System.gc();
                Thread.sleep(10);
            }
        }
        for (Way way : Way.values()) System.out.println(way + ": " + finalized.get(way.ordinal()));
    }
}
