import java.lang.module.ModuleDescriptor;
import java.nio.file.spi.FileSystemProvider;
import java.util.*;

/** Prints what a program can see of the boot layer and the built-in loaders. */
public class BootLayer {
    public static void main(String[] args) throws Exception {
        ModuleLayer layer = ModuleLayer.boot();
        Module base = Object.class.getModule(), own = BootLayer.class.getModule();
        TreeSet<String> lines = new TreeSet<>();
        for (Module module : layer.modules()) {
            ModuleDescriptor descriptor = module.getDescriptor();
            ClassLoader loader = module.getClassLoader();
            lines.add(module + " " + (loader == null ? null : loader.getName()) + " " + descriptor.exports().size()
                + " " + layer.modules().stream().filter(module::canRead).count()
                + " " + module.getPackages().stream().filter(name -> module.isExported(name, own)).count()
                + " " + base.getPackages().stream().filter(name -> base.isExported(name, module)).count()
                + " " + descriptor.requires().stream().filter(it -> it.modifiers().contains(ModuleDescriptor.Requires.Modifier.MANDATED)).count());
        }
        lines.forEach(System.out::println);
        System.out.println(layer.parents().equals(List.of(ModuleLayer.empty())) + " " + (layer.findModule("java.base").get() == base));
        System.out.println(FileSystemProvider.installedProviders().stream().map(FileSystemProvider::getScheme).sorted().toList());
        System.out.println(java.sql.Date.valueOf("2020-02-29") + " " + java.sql.Date.class.getModule() + " " + int[].class.getModule());
        System.out.println(System.getProperty("jdk.module.addmods.0") + " " + (own == ClassLoader.getSystemClassLoader().getUnnamedModule()));
        System.out.println(System.getProperty("jdk.module.addopens.0") + " " + base.isOpen("java.lang", own));
        System.out.println((base.getName() == "java.base") + " " + (ClassLoader.getSystemClassLoader().getName() == "app"));
        try {
            String.class.getDeclaredField("value").setAccessible(true);
        } catch (RuntimeException e) {
            System.out.println(e.getClass());
        }
    }
}
