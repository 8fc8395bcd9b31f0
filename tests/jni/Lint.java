// Native methods that Lint.c gets wrong, each in its own way.
public class Lint {
    static native void fine();
    static native void registered(int value);
    static native void under_score();
    static native void hidden();
    static native void retyped(long value);
    static native void moved();
    static native void absent();
    static native void overloaded(int value);
    static native void overloaded(long value);
}
