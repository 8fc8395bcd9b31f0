class Library {
    static int scale(int x) { return x * 13; }
}

class Base {
    long first = -1, second = -2;
}

class Extra {
    static int value = 9;
}
