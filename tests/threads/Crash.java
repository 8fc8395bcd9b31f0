// Native code that faults, in the way that the argument names.
public class Crash {
    static native void store();
    static native int recurse();

    public static void main(String[] args) {
        System.loadLibrary("Crash");
        if (args[0].equals("store")) store();
        else recurse();
    }
}
