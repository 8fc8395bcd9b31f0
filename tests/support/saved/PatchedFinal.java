// Sets a static final field as test frameworks do, before its getter is hot.
import java.lang.reflect.Field;
import sun.misc.Unsafe;

public class PatchedFinal {
    static final boolean QUIET = !Boolean.getBoolean("loud");

    static int level() { return QUIET ? 1 : 2; }

    static long sum(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) sum += level();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        System.out.println(sum(20));
        if (args.length > 0) {
            Field instance = Unsafe.class.getDeclaredField("theUnsafe"), field = PatchedFinal.class.getDeclaredField("QUIET");
            instance.setAccessible(true);
            Unsafe unsafe = (Unsafe) instance.get(null);
            unsafe.putBoolean(unsafe.staticFieldBase(field), unsafe.staticFieldOffset(field), false);
        }
        System.out.println(sum(300_000));
    }
}
