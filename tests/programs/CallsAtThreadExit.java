/** A library's thread calls Java while it runs, and again from the destructor that detaches it. */
public class CallsAtThreadExit {
    static native void runThread();

    /** Optimized code gives up at the first value that is not zero, and then at the first that is negative. */
    static int classify(int value) {
        if (value == 0) return 0;
        return value > 0 ? 1 : -1;
    }

    static void work(boolean isExiting) {
        int sum = 0;
        for (int i = 0; i < 30_000; i++) sum += classify(isExiting ? i & 1 : 0);
        sum += classify(isExiting ? -1 : 1);
        Object methods = StackWalker.getInstance().walk(frames -> frames.map(it -> it.getMethodName()).toList());
        System.out.println(methods + " " + sum);
    }

    public static void main(String[] args) {
        System.loadLibrary("CallsAtThreadExit");
        runThread();
        System.out.println("joined");
    }
}
