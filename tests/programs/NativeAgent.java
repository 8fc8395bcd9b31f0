// A native agent, from the command line and attached later: phases, events, tags, stacks, and its own native methods.
// collect-every: 20000
import com.sun.tools.attach.VirtualMachine;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.*;

public class NativeAgent {
    /** JVMTI numbers a field after those of all interfaces and superclasses. */
    interface Numbered {
        int FIRST = 1, SECOND = 2;
    }

    static class Base implements Numbered {
        static long unused;
        int inherited = 100;
    }

    static class Marker extends Base {
        int number = 42;
        Object next;
    }

    static class Late {}

    static int watched;

    static native void describeStack();
    static native void tag(Object object, long tag);
    static native void walkFrom(Object start);
    static native long awaitFreed();
    static native void makeMistakes();
    static native void writeWatched();
    /** The library has no function of this name, but one without the prefix. */
    static native int wrapped_answer();
    static int answer() { return wrapped_answer() + 1; }

    static void exercise(boolean isEarly) throws Exception {
        Thread thread = new Thread(NativeAgent::describeStack, "the guest");
        thread.start();
        thread.join();
        new Late();
        Marker first = new Marker(), second = new Marker();
        first.next = second;
        tag(first, 1);
        tag(second, 2);
        walkFrom(first);
        tag(new Marker(), 3);
        System.out.println("freed " + awaitFreed() + ", kept " + (first.next == second));
        makeMistakes();
        System.out.println("answer " + answer());
        if (isEarly) writeWatched();
    }

    static void runAgain(String... arguments) throws Exception {
        List<String> command = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-cp", System.getProperty("java.class.path")));
        command.addAll(List.of(arguments));
        System.out.println("status " + new ProcessBuilder(command).inheritIO().start().waitFor());
    }

    public static void main(String[] args) throws Exception {
        String library = Path.of(System.getProperty("java.library.path"), "libNativeAgent.so").toAbsolutePath().toString();
        if (args.length == 0) {
            runAgain("-Dgiven=old", "-agentpath:" + library + "=early,a=b", "NativeAgent", "early");
            runAgain("-Dgiven=old", "-Xcheck:jni", "-agentpath:" + library + "=checked", "NativeAgent", "early");
            runAgain("-Djdk.attach.allowAttachSelf=true", "NativeAgent", "late");
            return;
        }
        if (args[0].equals("late")) {
            VirtualMachine self = VirtualMachine.attach(String.valueOf(ProcessHandle.current().pid()));
            self.loadAgentPath(library, "late");
            self.detach();
        }
        System.out.println("property " + System.getProperty("given"));
        exercise(args[0].equals("early"));
    }
}
