// A scripted run of jdb over loopback: it stops in a hot loop, steps, prints and sets a local, evaluates a call,
// catches an exception, redefines a class and stops in its new code.
// javac: -g
// collect-every: 50000
import java.io.*;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.regex.*;

public class JdbSession {
    static class Greeter {
        static String word() { return "word-0"; }
    }

    static class Target {
        static int twice(int number) { return 2 * number; }

        static long spin(int factor) {
            boolean goesOn = true;
            long sum = 0;
            for (long turn = 0; goesOn; turn++) {
                if (turn == 300_000) System.out.println("hot");
                sum += twice(factor); // The breakpoint is here.
                sum ^= turn;
            }
            return factor;
        }

        public static void main(String[] args) {
            System.out.println("before " + Greeter.word());
            System.out.println("the loop gives " + spin(21));
            try {
                throw new IllegalStateException("thrown on purpose");
            } catch (IllegalStateException e) {
                System.out.println("after " + Greeter.word());
            }
        }
    }

    static final int BREAKPOINT_LINE = 25;
    static Reader answers;
    static PrintWriter commands;

    /** Reads until the text so far has a match, and returns its first group. */
    static String await(Reader from, String expected) throws IOException {
        StringBuilder text = new StringBuilder();
        Matcher matcher = Pattern.compile(expected, Pattern.DOTALL).matcher(text);
        while (!matcher.reset().find()) {
            int next = from.read();
            if (next < 0) throw new EOFException("no " + expected + " in " + text);
            text.append((char) next);
        }
        return matcher.group(1);
    }

    static void ask(String command, String expected) throws IOException {
        commands.println(command);
        System.out.println(command + ": " + await(answers, expected + ".*?main\\[1\\] ").strip());
    }

    static Process start(String tool, List<String> arguments) throws IOException {
        List<String> command = new ArrayList<>(arguments);
        command.add(0, Path.of(System.getProperty("java.home"), "bin", tool).toString());
        return new ProcessBuilder(command).redirectErrorStream(true).start();
    }

    public static void main(String[] args) throws Exception {
        try (InputStream in = JdbSession.class.getResourceAsStream("JdbSession$Greeter.class")) {
            String bytes = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
            Files.writeString(Path.of("Greeter.class"), bytes.replace("word-0", "word-1"), StandardCharsets.ISO_8859_1);
        }
        List<String> options = new ArrayList<>(ManagementFactory.getRuntimeMXBean().getInputArguments());
        options.add("-agentlib:jdwp=transport=dt_socket,server=y,suspend=y,address=127.0.0.1:0");
        options.addAll(List.of("-cp", System.getProperty("java.class.path"), "JdbSession$Target"));
        Process target = start("java", options), jdb = null;
        try {
            Reader output = new InputStreamReader(target.getInputStream());
            String port = await(output, "address: (\\d+)\n");
            jdb = start("jdb", List.of("-J-Duser.home=.", "-connect", "com.sun.jdi.SocketAttach:hostname=127.0.0.1,port=" + port));
            answers = new InputStreamReader(jdb.getInputStream());
            commands = new PrintWriter(jdb.getOutputStream(), true);
            await(answers, "(main)\\[1\\] ");
            String place = "(JdbSession\\$Target\\.\\w+\\(\\), line=\\d+)";
            // Without a stop in the class, jdb may hear of it too late, and then defers a breakpoint for ever.
            ask("stop in JdbSession$Target.main", "(Deferring)");
            ask("cont", place);
            commands.println("cont");
            System.out.println(await(output, "(before.*hot)\n"));

            ask("stop at JdbSession$Target:" + BREAKPOINT_LINE, place);
            ask("clear JdbSession$Target:" + BREAKPOINT_LINE, "(Removed)");
            ask("print factor", "(factor = \\d+)\n");
            ask("step", place);
            ask("where", "(\\[1\\] Jdb.*\\[3\\][^\n]*)\n");
            ask("locals", "(number = \\d+)\n");
            ask("step up", place);
            ask("next", place);
            ask("set factor = 5", "(= 5 = 5)");
            ask("set goesOn = false", "(= false = false)");
            ask("print JdbSession$Target.twice(factor + 1)", "(= \\d+)\n");
            ask("catch java.lang.IllegalStateException", "(?:Set|Deferring) (all)");
            // Another thread of jdb may print a prompt between the handler's place and the thrower's.
            ask("cont", "(Exception occurred: [^\n]*?line=\\d+).*line=\\d+");
            ask("where", "(\\[1\\] Jdb[^\n]*)\n");
            ask("redefine JdbSession$Greeter Greeter.class", "()");
            ask("stop in JdbSession$Greeter.word", "(Set breakpoint)");
            ask("cont", "(JdbSession\\$Greeter\\.word\\(\\), line=\\d+)");
            commands.println("cont");
            System.out.println(await(answers, "(The application exited)"));
            System.out.println(await(output, "(the loop.*after word-\\d)") + "\nstatus " + target.waitFor());
        } finally {
            target.destroyForcibly();
            if (jdb != null) jdb.destroyForcibly();
        }
    }
}
