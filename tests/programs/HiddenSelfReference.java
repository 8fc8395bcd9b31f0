// In a descriptor, the name in a hidden class's file means the ordinary class of that name, and not the hidden one.
import java.lang.invoke.MethodHandles;

public class HiddenSelfReference {
    static class Twin { Twin self() { return this; } }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Twin.class.getResourceAsStream("HiddenSelfReference$Twin.class").readAllBytes();
        try {
            MethodHandles.lookup().defineHiddenClass(bytes, true);
            System.out.println("accepted");
        } catch (LinkageError e) {
            System.out.println(e.getClass().getName());
        }
    }
}
