// How method handles resolve and dispatch, and what they reveal, with the library's own assertions on.
// flags: -esa
import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.*;

public class MemberHandles {
    interface Named {
        default String name() { return "default"; }
        String title();
        private String secret() { return "secret"; }
        static String made() { return "made"; }
    }
    static abstract class Base implements Named { static int count; long size; final String fixed() { return "fixed"; } }
    static class Plain extends Base { public String title() { return "plain"; } @Override public String toString() { return "Plain"; } }
    static class Renamed extends Plain { @Override public String name() { return "renamed"; } }

    static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
    interface Finder { MethodHandle find() throws Exception; }

    static void show(Finder finder, Object... receivers) throws Throwable {
        try {
            MethodHandle handle = finder.find();
            System.out.print(LOOKUP.revealDirect(handle));
            for (Object receiver : receivers) System.out.print(" " + handle.invoke(receiver));
            System.out.println();
        } catch (ReflectiveOperationException e) {
            System.out.println(e.getClass() + " " + (e.getCause() == null ? null : e.getCause().getClass()));
        }
    }

    public static void main(String[] args) throws Throwable {
        MethodType text = methodType(String.class);
        Object[] both = {new Plain(), new Renamed()};
        for (Class<?> named : new Class<?>[] {Named.class, Base.class, Plain.class})
            for (String name : new String[] {"name", "title", "toString", "fixed", "secret", "made"})
                show(() -> LOOKUP.findVirtual(named, name, text), both);
        show(() -> LOOKUP.findStatic(Named.class, "made", text));
        show(() -> LOOKUP.findStatic(Plain.class, "made", text));
        show(() -> LOOKUP.findStatic(Plain.class, "title", text));
        show(() -> LOOKUP.unreflect(Named.class.getMethod("name")), both);
        show(() -> MethodHandles.privateLookupIn(Renamed.class, LOOKUP).findSpecial(Plain.class, "name", text, Renamed.class), both[1]);
        show(() -> LOOKUP.findConstructor(Plain.class, methodType(void.class)));
        show(() -> LOOKUP.findConstructor(Plain.class, methodType(void.class, int.class)));
        show(() -> LOOKUP.findGetter(Renamed.class, "size", long.class), both[1]);
        show(() -> LOOKUP.findStaticSetter(Plain.class, "count", int.class));
        show(() -> LOOKUP.findStaticGetter(Plain.class, "size", long.class));
        show(() -> LOOKUP.findGetter(Plain.class, "size", int.class));
        show(() -> LOOKUP.unreflectSetter(Base.class.getDeclaredField("size")));
        MethodHandle widest = MethodHandles.identity(long[].class).asCollector(long[].class, 127);
        long a = 1; // 254 slots and the handle leave no room for the library's extra argument.
        System.out.println(((long[]) widest.invokeExact(
            a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a,
            a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a,
            a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a,
            a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, 7L))[126]);
        try {
            MethodHandle.class.getMethod("invoke", Object[].class).invoke(MethodHandles.zero(int.class), (Object) args);
        } catch (java.lang.reflect.InvocationTargetException e) {
            System.out.println(e.getCause().getClass());
        }
    }
}
