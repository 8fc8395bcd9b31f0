import java.nio.file.Path;

/** Reports on the VM that runs it. Each argument is an action, or the name of a system property to print. */
public class Report {
    public static void main(String[] requests) throws Exception {
        for (String request : requests) {
            switch (request) {
                case "assertions" -> System.out.println("assertions=" + Report.class.desiredAssertionStatus());
                case "collect" -> System.gc();
                case "exhaust" -> System.out.println(new long[100_000_000].length);
                case "exit" -> System.exit(42);
                case "child" -> {
                    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
                    new ProcessBuilder(java, "-cp", "classes", "Report", "java.vm.name").inheritIO().start().waitFor();
                }
                default -> System.out.println(request + "=" + System.getProperty(request));
            }
        }
    }
}
