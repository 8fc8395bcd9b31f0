class Library {
    static int scale(int x) { return x * 11; }
}

class Base {
    byte tag = 1;
}
