// What an IDE does through JDI, to a program whose methods are hot: frames of every tier, watches, popping frames,
// early returns, calls and returns, monitors, instances, and virtual threads where there are any.
// javac: -g
// collect-every: 50000
import com.sun.jdi.*;
import com.sun.jdi.connect.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;
import java.io.*;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.*;

public class Debugger {
    static class Point {
        int x;
        Point(int x) { this.x = x; }
    }

    static class Target {
        static final int TURNS = 60_000;
        static final Object LOCK = new Object();
        static int watched, calls;
        static Point[] kept = {new Point(1), new Point(2), new Point(3)};

        /** The debugger has a breakpoint here. */
        static void pause() {}

        /** Hot code calls this without containing `pause`, so the breakpoint leaves that code as it is. */
        static volatile Runnable hook;

        static void rarely() { hook.run(); }

        /** Compiled code has no use for `unused`, and need not allocate `point`. */
        static int compute(int turn) {
            long unused = turn * 3L;
            Point point = new Point(turn);
            double scale = 1.5;
            rarely();
            return (int) (point.x * scale);
        }

        static void write(int value) { watched = value; }

        static synchronized int repeated(int given, long wide, String text) {
            calls++;
            pause();
            return given + (int) wide + text.length();
        }

        static int callRepeated() { return 100 + repeated(1, 2, "abc"); }

        static int fail(int turn) {
            try {
                throw new IllegalStateException() { @Override public Throwable fillInStackTrace() { return this; } };
            } catch (IllegalStateException e) {
                return turn;
            }
        }

        static String inner() { return "inner".intern(); }

        static String outer() { return inner(); }

        static void virtual() {
            int before = 7;
            pause();
            LockSupport.parkNanos(1_000_000);
            System.out.println("virtual " + before);
        }

        public static void main(String[] args) throws Exception {
            Runnable[] hooks = {() -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}};
            for (int turn = 0; turn < TURNS; turn++) {
                hook = hooks[turn % hooks.length];
                write(compute(turn) + fail(turn));
            }
            System.out.println("warm");
            System.in.read();
            hook = Target::pause;
            System.out.println("changed " + compute(10));
            pause();
            write(-1);
            System.out.println("repeated " + callRepeated() + " " + calls + " " + Thread.holdsLock(Target.class));
            System.out.println("forced " + callRepeated() + " " + Thread.holdsLock(Target.class));
            pause();
            fail(0);
            outer();
            synchronized (LOCK) { pause(); }
            if (Runtime.version().feature() >= 21) {
                ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, (Runnable) Target::virtual)).join();
            }
        }
    }

    static VirtualMachine vm;
    static EventRequestManager requests;
    static ThreadReference thread;

    /** Lets the program run to the next event, which must be of this kind. */
    static <E extends Event> E next(Class<E> kind) throws Exception {
        vm.resume();
        return await(kind);
    }

    static <E extends Event> E await(Class<E> kind) throws Exception {
        E event = kind.cast(vm.eventQueue().remove().iterator().next());
        if (event instanceof LocatableEvent located) thread = located.thread();
        return event;
    }

    static <R extends EventRequest> R enable(R request, Consumer<R> settings) {
        settings.accept(request);
        request.enable();
        return request;
    }

    static String place(Location location) { return location.method().name() + ":" + location.lineNumber(); }

    static String stack() throws Exception {
        return thread.frames().stream().map(StackFrame::location).filter(it -> it.declaringType().name().equals("Debugger$Target"))
            .map(Debugger::place).collect(Collectors.joining(" "));
    }

    static Value get(int depth, String name) throws Exception { return thread.frame(depth).getValue(thread.frame(depth).visibleVariableByName(name)); }

    static void set(int depth, String name, Value value) throws Exception { thread.frame(depth).setValue(thread.frame(depth).visibleVariableByName(name), value); }

    static void step(int depth) throws Exception {
        StepRequest request = enable(requests.createStepRequest(thread, StepRequest.STEP_LINE, depth), it -> it.addCountFilter(1));
        System.out.println("stepped to " + place(next(StepEvent.class).location()));
        requests.deleteEventRequest(request);
    }

    static void changeCompiledFrame() throws Exception {
        System.out.println(stack() + " unused " + get(3, "unused") + " scale " + get(3, "scale"));
        ObjectReference point = (ObjectReference) get(3, "point");
        Field x = point.referenceType().fieldByName("x");
        System.out.println("x " + point.getValue(x) + " same " + point.equals(get(3, "point")));
        point.setValue(x, vm.mirrorOf(100));
        set(3, "scale", vm.mirrorOf(3.0));
        System.out.println("scale " + get(3, "scale"));
    }

    static void watch(ReferenceType target) throws Exception {
        next(BreakpointEvent.class);
        EventRequest request = enable(requests.createModificationWatchpointRequest(target.fieldByName("watched")), it -> {});
        ModificationWatchpointEvent write = next(ModificationWatchpointEvent.class);
        System.out.println("write " + write.valueCurrent() + " to " + write.valueToBe() + " at " + stack());
        request.disable();
    }

    static void popAndForce() throws Exception {
        next(BreakpointEvent.class);
        set(1, "given", vm.mirrorOf(1000));
        thread.popFrames(thread.frame(1));
        System.out.println("popped to " + stack());
        next(BreakpointEvent.class);
        System.out.println("again " + thread.frame(1).getArgumentValues());
        next(BreakpointEvent.class);
        step(StepRequest.STEP_OUT);
        thread.forceEarlyReturn(vm.mirrorOf(-100));
    }

    static void followCalls() throws Exception {
        next(BreakpointEvent.class);
        EventRequest exceptions = enable(requests.createExceptionRequest(null, true, true), it -> it.addClassFilter("Debugger*"));
        ExceptionEvent thrown = next(ExceptionEvent.class);
        System.out.println("thrown at " + place(thrown.location()) + " caught at " + place(thrown.catchLocation()));
        exceptions.disable();
        step(StepRequest.STEP_OUT);
        EventRequest entries = enable(requests.createMethodEntryRequest(), it -> it.addThreadFilter(thread));
        EventRequest exits = enable(requests.createMethodExitRequest(), it -> it.addThreadFilter(thread));
        for (int i = 0; i < 3; i++) System.out.println("enter " + next(MethodEntryEvent.class).method().name());
        for (int i = 0; i < 3; i++) System.out.println("exit " + next(MethodExitEvent.class).returnValue());
        entries.disable();
        exits.disable();
    }

    static void lookAround(ClassType target) throws Exception {
        next(BreakpointEvent.class);
        ObjectReference lock = (ObjectReference) target.getValue(target.fieldByName("LOCK"));
        System.out.println("owner " + lock.owningThread().name() + " at depth " + thread.ownedMonitorsAndFrames().get(0).stackDepth());
        ArrayReference kept = (ArrayReference) target.getValue(target.fieldByName("kept"));
        ObjectReference first = (ObjectReference) kept.getValue(0);
        System.out.println("instances " + first.referenceType().instances(0).containsAll(kept.getValues()) + " " + first.referringObjects(0).contains(kept));
        System.out.println("called " + target.invokeMethod(thread, target.methodsByName("outer").get(0), List.of(), 0));
    }

    static void followVirtualThread() throws Exception {
        next(BreakpointEvent.class);
        System.out.println(thread.referenceType().name() + " " + stack() + " " + thread.isSuspended());
        step(StepRequest.STEP_OUT);
        set(0, "before", vm.mirrorOf(8));
        step(StepRequest.STEP_OVER);
    }

    public static void main(String[] args) throws Exception {
        List<String> command = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.add("-Xrunjdwp:transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0");
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), "Debugger$Target"));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        try {
            BufferedReader output = new BufferedReader(new InputStreamReader(process.getInputStream()));
            AttachingConnector connector = Bootstrap.virtualMachineManager().attachingConnectors().stream()
                .filter(it -> it.name().endsWith("SocketAttach")).findFirst().orElseThrow();
            Map<String, Connector.Argument> arguments = connector.defaultArguments();
            arguments.get("hostname").setValue("127.0.0.1");
            arguments.get("port").setValue(output.readLine().replaceAll("\\D", ""));
            System.out.println(output.readLine());
            vm = connector.attach(arguments);
            requests = vm.eventRequestManager();
            ClassType target = (ClassType) vm.classesByName("Debugger$Target").get(0);
            requests.createBreakpointRequest(target.methodsByName("pause").get(0).location()).enable();
            process.getOutputStream().close();
            await(BreakpointEvent.class);

            changeCompiledFrame();
            watch(target);
            popAndForce();
            followCalls();
            lookAround(target);
            if (Runtime.version().feature() >= 21) followVirtualThread();
            next(VMDeathEvent.class);
            output.lines().filter(line -> !line.startsWith("Listening")).forEach(System.out::println);
            System.out.println("status " + process.waitFor());
        } finally {
            process.destroyForcibly();
        }
    }
}
