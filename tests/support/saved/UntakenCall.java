// A child-first loader has its own Token, which is legal for as long as User does not call Holder.take.
import java.io.*;

public class UntakenCall {
    public static class Token {}

    public static class Holder {
        public static int taken;
        public static void take(Token token) { taken++; }
    }

    public static class User {
        static void maybeCall(boolean calls) { if (calls) Holder.take(null); }

        public static void run(boolean calls) {
            Holder.taken = 0;
            for (int i = 0; i < (calls ? 300_000 : 10); i++) maybeCall(calls);
            System.out.println(calls ? Holder.taken : Token.class.getClassLoader() == User.class.getClassLoader());
        }
    }

    static class ChildFirst extends ClassLoader {
        @Override protected Class<?> loadClass(String name, boolean resolves) throws ClassNotFoundException {
            if (!name.endsWith("$User") && !name.endsWith("$Token")) return super.loadClass(name, resolves);
            try (InputStream in = getResourceAsStream(name + ".class")) {
                byte[] bytes = in.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        new Token();
        new ChildFirst().loadClass("UntakenCall$User").getMethod("run", boolean.class).invoke(null, args.length > 0);
    }
}
