import java.util.function.IntToLongFunction;

public class Plugin implements IntToLongFunction {
    public long applyAsLong(int i) { return Library.scale(i) - 1; }
}
