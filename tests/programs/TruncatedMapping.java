// Reading a mapped file that has shrunk is an error, not a crash. HotSpot may raise it a little late.
import java.nio.channels.FileChannel;
import java.nio.file.*;

public class TruncatedMapping {
    public static void main(String[] args) throws Exception {
        Path path = Files.write(Files.createTempFile(Path.of("."), "mapped", null), new byte[1 << 16]);
        try (FileChannel file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            var buffer = file.map(FileChannel.MapMode.READ_WRITE, 0, file.size());
            System.out.println(buffer.putLong(40_000, 7).getLong(40_000));
            file.truncate(0);
            try {
                buffer.getLong(40_000);
                for (int i = 0; i < 10; i++) Thread.sleep(1);
            } catch (InternalError e) {
                System.out.println("InternalError");
            }
        } finally {
            Files.delete(path);
        }
    }
}
