import java.net.URL;
import java.net.URLClassLoader;
import java.security.ProtectionDomain;
import java.util.*;
import java.util.stream.IntStream;

/** Classes of the JDK's modules look the same by whichever way, and through whichever loader, they are asked for. */
public class BuiltinLoaders {
    static void show(Class<?> type) {
        ClassLoader loader = type.getClassLoader();
        ProtectionDomain domain = type.getProtectionDomain();
        System.out.println(type.getName() + " " + type.getModule() + " " + (loader == null ? null : loader.getName()));
        if (loader != null) {
            System.out.println(domain.getCodeSource() + " " + (domain.getClassLoader() == loader));
            System.out.println(loader.getDefinedPackage(type.getPackageName()) + " " + type.getPackage().isSealed());
        }
    }

    public static void main(String[] args) throws Exception {
        ClassLoader app = ClassLoader.getSystemClassLoader(), platform = ClassLoader.getPlatformClassLoader();
        System.out.println(platform.getDefinedPackage("javax.sql"));
        show(javax.sql.DataSource.class);
        show(Class.forName("java.sql.Time"));
        show(app.loadClass("java.sql.Blob"));
        show(platform.loadClass("com.sun.source.tree.Tree"));
        show(Class.forName("com.sun.source.tree.Scope", false, platform));
        show(Class.forName(java.sql.Ref.class.getModule(), "java.sql.Clob"));
        show(new URLClassLoader(new URL[0]).loadClass("java.sql.RowId"));
        show(Class.forName("java.util.logging.Level", false, app));
        System.out.println(java.sql.Ref.class.getProtectionDomain() == javax.sql.RowSet.class.getProtectionDomain());

        for (String name : List.of("java.sql.Absent", "java.util.Absent", "java/sql/Array", "java.sql.", "java.sql..Array")) {
            for (ClassLoader loader : Arrays.asList(app, platform, null)) {
                try {
                    System.out.println(Class.forName(name, false, loader));
                } catch (ClassNotFoundException e) {
                    System.out.println(e);
                }
            }
        }
        try {
            Class.forName("java.sql.Array", false, null);
        } catch (ClassNotFoundException e) {
            System.out.println("not the boot loader's");
        }

        for (String name : List.of("SQLData", "SQLInput", "SQLOutput", "SQLXML", "Struct", "Savepoint", "NClob")) {
            System.out.println(IntStream.range(0, 8).parallel().mapToObj(way -> {
                try {
                    return way % 2 == 0 ? platform.loadClass("java.sql." + name) : Class.forName("java.sql." + name);
                } catch (ClassNotFoundException e) {
                    throw new AssertionError(e);
                }
            }).distinct().count());
        }
    }
}
