// flags: --add-opens=java.base/java.util=ALL-UNNAMED
import java.io.*;
import java.lang.invoke.SerializedLambda;
import java.lang.reflect.Method;
import java.util.*;
import java.util.function.*;

/** The serial form of lambdas, whether the VM or the library has linked them. */
public class SerializableLambdas implements Serializable {
    interface Task extends Supplier<Object>, Serializable {}
    interface Marker {}
    static class Parent { static Object make() { return "made"; } }
    static class Child extends Parent {}

    Task bound() { return () -> getClass().getName(); }

    static void show(Object lambda, Function<Object, Object> use) throws Exception {
        Method writeReplace = lambda.getClass().getDeclaredMethod("writeReplace");
        writeReplace.setAccessible(true);
        SerializedLambda form = (SerializedLambda) writeReplace.invoke(lambda);
        System.out.println(form + " " + writeReplace.getModifiers() + Arrays.toString(lambda.getClass().getInterfaces()));
        for (int i = 0; i < form.getCapturedArgCount(); i++) System.out.println(form.getCapturedArg(i).getClass().isHidden());
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(lambda);
        }
        System.out.println(use.apply(new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject()));
    }

    @SuppressWarnings("unchecked")
    public static void main(String[] args) throws Exception {
        long wide = args.length + 5L;
        double real = wide / 2.0;
        boolean truth = wide > 0;
        char letter = (char) ('a' + wide);
        Function<Object, Object> get = it -> ((Supplier<?>) it).get();
        show((Task) () -> "constant", get);
        show((Task) () -> List.of(wide, real, truth, letter, args.length), get);
        show((Supplier<Object> & Serializable) () -> wide, get);
        show((Supplier<Object> & Serializable & Marker) () -> real, get);
        show((Task) Parent::make, get);
        show((Task) Child::make, get);
        show((Task) ArrayList::new, get);
        show(new SerializableLambdas().bound(), get);
        show((ToIntFunction<String> & Serializable) Integer::parseInt, it -> ((ToIntFunction<String>) it).applyAsInt("7"));
        Comparator<String> byLength = Comparator.comparing((Function<String, Integer> & Serializable) String::length);
        show(byLength, it -> ((Comparator<String>) it).compare("bb", "c"));
    }
}
