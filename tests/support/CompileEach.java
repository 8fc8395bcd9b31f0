import java.nio.file.Files;
import java.nio.file.Path;
import javax.tools.ToolProvider;

/** Runs javac once for each file of arguments, in one process, so that the compiler starts and warms up only once. */
public class CompileEach {
    public static void main(String[] files) throws Exception {
        int status = 0;
        for (String file : files) {
            String[] arguments = Files.readAllLines(Path.of(file)).toArray(String[]::new);
            status |= ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments);
        }
        System.exit(status);
    }
}
