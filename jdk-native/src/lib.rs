//! libjvm.so: everything that the JDK calls.
