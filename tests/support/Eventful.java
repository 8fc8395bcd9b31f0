import java.util.ArrayDeque;

/** Does some of everything that a recording shows, and exits with the status in its argument. */
public class Eventful {
    static final String ODD_NAME = "<img src=x onerror=\"document.body.id='hit'\"> größe \\ \n";

    static int descend(int depth) {
        return depth == 0 ? 0 : 1 + descend(depth - 1);
    }

    public static void main(String[] arguments) throws Exception {
        Thread diver = new Thread(null, () -> System.out.println(descend(20_000)), ODD_NAME, 8 << 20);
        diver.start();
        diver.join();
        ArrayDeque<byte[]> window = new ArrayDeque<>();
        for (int i = 0; i < 200_000; i++) {
            window.add(new byte[1000]);
            if (window.size() > 20_000) window.remove();
        }
        window = null;
        System.gc();
        System.exit(Integer.parseInt(arguments[0]));
    }
}
