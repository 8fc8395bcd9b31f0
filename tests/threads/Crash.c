// Native half of Crash.java.
#include <jni.h>
#include <sys/resource.h>

__attribute__((constructor)) static void leave_no_core(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

static int *volatile nowhere;

__attribute__((noinline)) static void store_nowhere(void) {
    *nowhere = 1;
}

JNIEXPORT void JNICALL Java_Crash_store(JNIEnv *env, jclass cls) {
    store_nowhere();
    nowhere = NULL;
}

JNIEXPORT jint JNICALL Java_Crash_recurse(JNIEnv *env, jclass cls) {
    volatile jint ballast[64] = {0};
    return nowhere ? 0 : Java_Crash_recurse(env, cls) + ballast[0];
}
