#include <jni.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void *volatile last;

JNIEXPORT void JNICALL Java_Subject_leak(JNIEnv *env, jclass subject, jint count, jint size) {
    for (int i = 0; i < count; i++) last = memset(malloc(size), 1, size);
}

JNIEXPORT void JNICALL Java_Subject_map(JNIEnv *env, jclass subject, jint size) {
    memset(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, size);
}
