// Native half of Soak.java.
#include <jni.h>
#include <sched.h>

// Adds one to each element, slowly, so that collections happen while the array is held.
JNIEXPORT void JNICALL Java_Soak_increment(JNIEnv *env, jclass cls, jintArray array) {
    jint length = (*env)->GetArrayLength(env, array);
    jint *elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
    for (jint i = 0; i < length; i++) {
        if (i % 512 == 0) sched_yield();
        elements[i]++;
    }
    (*env)->ReleasePrimitiveArrayCritical(env, array, elements, 0);
}
