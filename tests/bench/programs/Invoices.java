// Books invoices in several currencies: BigDecimal arithmetic, dates, and maps with record keys.

import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.time.DayOfWeek;
import java.time.LocalDate;
import java.time.YearMonth;
import java.time.temporal.TemporalAdjusters;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;

public class Invoices {
    enum Currency { EUR, USD, JPY, CHF }

    record Account(String customer, Currency currency) {}

    static final BigDecimal TAX = new BigDecimal("0.19");

    static long book(int round, int n) {
        SplittableRandom random = new SplittableRandom(round);
        Map<Currency, BigDecimal> rates = new EnumMap<>(Currency.class);
        for (Currency currency : Currency.values()) rates.put(currency, BigDecimal.valueOf(random.nextInt(5000, 20000), 4));
        Map<Account, BigDecimal> balances = new HashMap<>();
        Map<YearMonth, BigDecimal> dueByMonth = new TreeMap<>();
        for (int i = 0; i < n; i++) {
            Account account = new Account("customer-" + random.nextInt(900), Currency.values()[random.nextInt(4)]);
            BigDecimal net = BigDecimal.valueOf(random.nextInt(100_000), 2).multiply(BigDecimal.valueOf(random.nextInt(1, 9)));
            BigDecimal gross = net.add(net.multiply(TAX).setScale(2, RoundingMode.HALF_EVEN));
            LocalDate due = LocalDate.ofEpochDay(random.nextInt(18_000, 20_000)).plusMonths(1)
                    .with(TemporalAdjusters.nextOrSame(DayOfWeek.FRIDAY));
            balances.merge(account, gross, BigDecimal::add);
            dueByMonth.merge(YearMonth.from(due), gross.divide(rates.get(account.currency), MathContext.DECIMAL64), BigDecimal::add);
        }
        return mix(balances.values().stream().reduce(BigDecimal.ZERO, BigDecimal::add).hashCode(), dueByMonth.toString().hashCode());
    }

    public static void main(String[] args) throws Throwable {
        measure("invoices", 80_000, Invoices::book);
    }

    private static final int ROUNDS = 20;

    interface Work {
        long run(int round, int n) throws Throwable;
    }

    static long mix(long hash, long value) {
        return hash * 1_000_003 + value;
    }

    /** Prints the checksum of all rounds, and the median time of the last half of them. */
    static void measure(String name, int n, Work work) throws Throwable {
        double[] millis = new double[ROUNDS];
        long checksum = 0;
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime();
            checksum = mix(checksum, work.run(round, n));
            millis[round] = (System.nanoTime() - start) / 1e6;
        }
        Arrays.sort(millis, ROUNDS / 2, ROUNDS);
        System.out.println(name + " " + checksum);
        System.err.println("metric " + name + " " + millis[ROUNDS * 3 / 4]);
    }
}
