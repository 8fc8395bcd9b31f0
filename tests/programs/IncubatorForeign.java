// The incubating foreign linker of JDK 17: down-calls, a struct result, variadic arguments and up-calls.
// jdk: 17-17
// javac: --add-modules jdk.incubator.foreign
// flags: --add-modules=jdk.incubator.foreign --enable-native-access=ALL-UNNAMED
// collect-every: 5000
import static java.lang.invoke.MethodType.methodType;
import static jdk.incubator.foreign.CLinker.*;

import java.lang.invoke.*;
import java.util.*;
import jdk.incubator.foreign.*;

public class IncubatorForeign {
    static MethodHandle function(String name, MethodType type, FunctionDescriptor descriptor) {
        return getInstance().downcallHandle(systemLookup().lookup(name).orElseThrow(), type, descriptor);
    }

    static int compare(MemoryAddress a, MemoryAddress b) {
        MemorySegment all = MemorySegment.globalNativeSegment();
        return MemoryAccess.getIntAtOffset(all, a.toRawLongValue()) - MemoryAccess.getIntAtOffset(all, b.toRawLongValue());
    }

    public static void main(String[] args) throws Throwable {
        try (ResourceScope scope = ResourceScope.newSharedScope()) {
            SegmentAllocator allocator = SegmentAllocator.ofScope(scope);
            System.out.println(function("ldexp", methodType(double.class, double.class, int.class), FunctionDescriptor.of(C_DOUBLE, C_DOUBLE, C_INT)).invoke(1.5, 4));
            MethodHandle ldiv = function("ldiv", methodType(MemorySegment.class, long.class, long.class),
                FunctionDescriptor.of(MemoryLayout.structLayout(C_LONG, C_LONG), C_LONG, C_LONG));
            System.out.println(Arrays.toString(((MemorySegment) ldiv.invoke(allocator, 1L << 40, 1000L)).toLongArray()));

            MemorySegment text = allocator.allocate(100);
            MethodType type = methodType(int.class, MemoryAddress.class, MemoryAddress.class);
            FunctionDescriptor descriptor = FunctionDescriptor.of(C_INT, C_POINTER, C_POINTER);
            List<Object> values = new ArrayList<>(List.of(text.address(), toCString("%d %.1f ".repeat(9), scope).address()));
            for (int i = 0; i < 9; i++) {
                type = type.appendParameterTypes(int.class, double.class);
                descriptor = descriptor.withAppendedArgumentLayouts(C_INT, C_DOUBLE);
                values.addAll(List.of(-i, i + 0.5));
            }
            System.out.println(function("sprintf", type, descriptor).invokeWithArguments(values) + " " + toJavaString(text));

            MethodHandle compare = MethodHandles.lookup().findStatic(IncubatorForeign.class, "compare", methodType(int.class, MemoryAddress.class, MemoryAddress.class));
            MemoryAddress stub = getInstance().upcallStub(compare, FunctionDescriptor.of(C_INT, C_POINTER, C_POINTER), scope);
            MemorySegment data = allocator.allocateArray(C_INT, new int[] {5, -1, 9, 3, 0});
            function("qsort", methodType(void.class, MemoryAddress.class, long.class, long.class, MemoryAddress.class),
                FunctionDescriptor.ofVoid(C_POINTER, C_LONG, C_LONG, C_POINTER)).invoke(data.address(), 5L, 4L, stub);
            System.out.println(Arrays.toString(data.toIntArray()));
        }
    }
}
