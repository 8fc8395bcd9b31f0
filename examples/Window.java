/** Allocates 200 MB in small arrays, of which the newest 1 MB stays alive. */
public class Window {
    public static void main(String[] arguments) {
        byte[][] window = new byte[1000][];
        for (int i = 0; i < 200_000; i++) window[i % window.length] = new byte[1000];
    }
}
