// Which expression a NullPointerException blames, in code without names for its locals.
import java.util.*;

public class NullPointerMessages {
    static NullPointerMessages root;
    static int[][] table = new int[2][];
    NullPointerMessages next = this, none;
    NullPointerMessages[] all = new NullPointerMessages[300];
    long wide;

    static void check(Runnable action) {
        try {
            action.run();
        } catch (NullPointerException e) {
            System.out.println(e.getMessage());
        }
    }

    int parameter(long skipped, double[] first, Object second) { return first.length + second.hashCode(); }
    int overwritten(Object parameter) { parameter = none; return parameter.hashCode(); }
    int throughThis() { return none.all.length; }
    int inHandler() { try { throw new Error(); } catch (Error e) { return e.getCause().hashCode(); } }
    int inLoop(Object item) { for (int i = 0; ; i++) { item.hashCode(); item = null; } }
    static String text(Object o, String[] s, StringBuilder b, Map.Entry<?, ?> e) { return null; }

    public static void main(String[] args) {
        NullPointerMessages one = new NullPointerMessages();
        int[] indexes = {1};
        var deep = new Object[1][1][1][1][1][1][1];
        check(() -> one.parameter(1, null, null));
        check(() -> one.parameter(1, new double[0], null));
        check(() -> one.overwritten(one));
        check(() -> one.inLoop(one));
        check(one::throughThis);
        check(one::inHandler);
        check(() -> one.next.next.next.next.next.next.none.wide = 1L);
        check(() -> deep[0][0][0][0][0][0][0].hashCode());
        check(() -> one.all[299].wide++);
        check(() -> one.all[indexes[0]].next = one);
        check(() -> one.all[indexes.length].next = one);
        check(() -> table[indexes[0]][0] += 1);
        check(() -> ((boolean[]) (Object) root)[0] = true);
        check(() -> ((double[]) null)[0] = 1);
        check(() -> ((int[]) null).clone());
        check(() -> text(one, args, null, null).substring(1, 2));
        check(() -> ((List<Object>) null).add(1, "x"));
        check(() -> (new Object[1])[0].toString());
        check(() -> Objects.requireNonNull(null));
        check(() -> List.of("").forEach(((Map<String, Integer>) null)::get));
        check(() -> Arrays.asList((String) null).forEach(String::length));
    }
}
