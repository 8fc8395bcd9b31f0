// The incubating Vector API, in fixed shapes and in the machine's preferred one.
// javac: --add-modules jdk.incubator.vector
// flags: --add-modules=jdk.incubator.vector
// collect-every: 20000
import java.util.Arrays;
import java.util.stream.IntStream;
import jdk.incubator.vector.*;

public class VectorApi {
    static long dot(VectorSpecies<Integer> species, int[] a, int[] b) {
        long sum = 0;
        for (int i = 0; i < a.length; i += species.length()) {
            VectorMask<Integer> inside = species.indexInRange(i, a.length);
            sum += IntVector.fromArray(species, a, i, inside).mul(IntVector.fromArray(species, b, i, inside)).reduceLanes(VectorOperators.ADD);
        }
        return sum;
    }

    public static void main(String[] args) {
        int[] a = IntStream.range(0, 103).toArray(), b = IntStream.range(0, 103).map(i -> 50 - i).toArray();
        for (VectorSpecies<Integer> species : Arrays.asList(IntVector.SPECIES_64, IntVector.SPECIES_512, IntVector.SPECIES_PREFERRED, IntVector.SPECIES_MAX)) {
            long sum = 0;
            for (int round = 0; round < 50; round++) sum += dot(species, a, b);
            System.out.println("dot " + sum);
        }
        IntVector ints = IntVector.fromArray(IntVector.SPECIES_256, a, 3);
        System.out.println(ints.rearrange(VectorShuffle.iota(IntVector.SPECIES_256, 3, 5, true)).blend(-1, ints.lt(6)));
        System.out.println(ints.reinterpretAsBytes().lanewise(VectorOperators.LSHL, 5));
        FloatVector floats = (FloatVector) ints.convert(VectorOperators.I2F, 0);
        System.out.println(floats.fma(floats, floats.neg()).sqrt().max(4f));
        System.out.println(DoubleVector.broadcast(DoubleVector.SPECIES_128, 2).pow(10) + " " + floats.compare(VectorOperators.GE, 7f).toLong());
    }
}
