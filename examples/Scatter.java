/** Updates 512 MiB of memory at random places, so that almost every access needs another page. */
public class Scatter {
    public static void main(String[] arguments) {
        long[] table = new long[1 << 26];
        long state = 1;
        for (int i = 0; i < 50_000_000; i++) {
            state = state * 6364136223846793005L + 1442695040888963407L;
            table[(int) (state >>> 38)]++;
        }
        System.out.println(table[0]);
    }
}
