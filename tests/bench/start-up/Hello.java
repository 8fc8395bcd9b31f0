// Prints one line: the cost of starting and stopping the VM.
public class Hello {
    public static void main(String[] args) {
        System.out.println("Hello, world");
    }
}
