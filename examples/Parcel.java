/** Two classes whose fields are declared in an order that would waste space. */
public class Parcel {
    boolean fragile;
    long trackingNumber;
    Object sender;

    static class Insured extends Parcel {
        double value;
        short policy;
        byte risk;
    }
}
