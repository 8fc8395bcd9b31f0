// Down-calls and up-calls with every class of argument: spilled scalars, structs in registers and in memory.
// jdk: 21
// javac: --enable-preview --release {release}
// flags: --enable-preview --enable-native-access=ALL-UNNAMED
// collect-every: 5000
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.*;

public class ForeignShapes {
    static final Linker LINKER = Linker.nativeLinker();
    static final FunctionDescriptor MANY = FunctionDescriptor.of(JAVA_DOUBLE, JAVA_BYTE, JAVA_FLOAT, JAVA_SHORT, JAVA_DOUBLE,
        JAVA_INT, JAVA_LONG, JAVA_CHAR, JAVA_BOOLEAN, JAVA_LONG, JAVA_FLOAT, JAVA_DOUBLE, JAVA_DOUBLE, JAVA_DOUBLE, JAVA_DOUBLE,
        JAVA_DOUBLE, JAVA_FLOAT, JAVA_DOUBLE, JAVA_BYTE);
    static final FunctionDescriptor STEP = FunctionDescriptor.of(JAVA_LONG, JAVA_LONG);

    static { System.loadLibrary("ForeignShapes"); }

    static final MethodHandle CALL_BACK = function("call_back", STEP.insertArgumentLayouts(0, ADDRESS));
    static MemorySegment descend;

    static MethodHandle function(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(SymbolLookup.loaderLookup().find(name).orElseThrow(), type, options);
    }

    /** Goes back and forth between Java and C, holding an object in each Java frame, and collects at the bottom. */
    static long descend(long depth) {
        int[] held = {(int) depth};
        if (depth == 0) {
            System.gc();
            return StackWalker.getInstance().walk(frames -> frames.filter(frame -> frame.getMethodName().equals("descend")).count());
        }
        try {
            return (long) CALL_BACK.invokeExact(descend, depth - 1) * 2 + held[0];
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    static void struct(Arena arena, String name, MemoryLayout... members) throws Throwable {
        StructLayout layout = MemoryLayout.structLayout(members);
        MemorySegment value = arena.allocate(layout);
        for (int i = 0; i < layout.byteSize(); i++) value.set(JAVA_BYTE, i, (byte) (i + 1));
        FunctionDescriptor type = FunctionDescriptor.of(layout, layout);
        MethodHandle direct = function(name, type).bindTo(arena);
        MethodHandle roundTrip = function("call_" + name, type.insertArgumentLayouts(0, ADDRESS));
        for (Object result : List.of(direct.invoke(value), roundTrip.invoke(arena, LINKER.upcallStub(direct, type, arena), value))) {
            System.out.println(name + " " + HexFormat.of().formatHex(((MemorySegment) result).toArray(JAVA_BYTE)));
        }
    }

    public static void main(String[] args) throws Throwable {
        try (Arena arena = Arena.ofShared()) {
            MemorySegment many = LINKER.upcallStub(function("many", MANY), MANY, arena);
            System.out.println("many " + function("call_many", FunctionDescriptor.of(JAVA_DOUBLE, ADDRESS)).invoke(many));
            System.out.println("narrow " + function("narrow", FunctionDescriptor.of(JAVA_BYTE, JAVA_INT)).invoke(0x1234_5680));
            struct(arena, "mixed", JAVA_DOUBLE, JAVA_LONG);
            struct(arena, "pair", JAVA_DOUBLE, JAVA_DOUBLE);
            struct(arena, "odd", MemoryLayout.sequenceLayout(3, JAVA_BYTE));
            struct(arena, "large", MemoryLayout.sequenceLayout(5, JAVA_LONG));

            MemorySegment state = arena.allocate(Linker.Option.captureStateLayout());
            MethodHandle failWith = function("fail_with", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno"));
            long codes = 0;
            for (int code = 0; code < 2000; code++) codes += (int) failWith.invokeExact(state, code) + state.get(JAVA_INT, 0);
            System.out.println("errno " + codes);

            descend = LINKER.upcallStub(MethodHandles.lookup().findStatic(ForeignShapes.class, "descend", STEP.toMethodType()), STEP, arena);
            System.out.println("nested " + descend(20));
            System.out.println("foreign thread " + function("call_on_new_thread", FunctionDescriptor.of(JAVA_LONG, ADDRESS)).invoke(descend));
        }
        long sum = 0;
        for (long i = 0; i < 300; i++) {
            try (Arena brief = Arena.ofConfined()) {
                MethodHandle constant = MethodHandles.dropArguments(MethodHandles.constant(long.class, i), 0, long.class);
                sum += (long) CALL_BACK.invokeExact(LINKER.upcallStub(constant, STEP, brief), 0L);
            }
        }
        System.out.println("stubs are freed and made again " + sum);
    }
}
