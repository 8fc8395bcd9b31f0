// The protection domains that an access check sees on the stack, also once the code is hot.
// jdk: 17-21
// collect-every: 20000
import java.security.*;

@SuppressWarnings("removal")
public class PrivilegedActions {
    static final Permission PERMISSION = new RuntimePermission("exitVM.1");

    static boolean allowed() {
        try {
            AccessController.checkPermission(PERMISSION);
            return true;
        } catch (AccessControlException e) {
            return false;
        }
    }

    public static void main(String[] args) throws Exception {
        var nothing = new AccessControlContext(new ProtectionDomain[] {new ProtectionDomain(null, null)});
        PrivilegedAction<Boolean> check = PrivilegedActions::allowed;
        PrivilegedAction<Boolean> nested = () -> AccessController.doPrivileged(check);
        int[] counts = new int[3];
        for (int i = 0; i < 2000; i++) {
            if (allowed()) counts[0]++;
            if (AccessController.doPrivileged(check, nothing)) counts[1]++;
            if (AccessController.doPrivileged(nested, nothing)) counts[2]++;
        }
        System.out.println(java.util.Arrays.toString(counts));
        PrivilegedAction<Thread> inherit = () -> new Thread(() -> System.out.println("inherited: " + allowed()));
        AccessController.doPrivileged(inherit, nothing).start();
    }
}
