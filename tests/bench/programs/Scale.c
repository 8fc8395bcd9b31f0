#include <jni.h>
#include <stdlib.h>

/* Holds a global reference to each element while the callback runs, and returns how many were right afterwards. */
JNIEXPORT jint JNICALL Java_Scale_hold(JNIEnv *env, jclass class, jobjectArray objects) {
    jsize count = (*env)->GetArrayLength(env, objects);
    jobject *globals = malloc(sizeof *globals * count);
    if (!globals) return 0;
    for (jsize i = 0; i < count; i++) {
        jobject local = (*env)->GetObjectArrayElement(env, objects, i);
        globals[i] = (*env)->NewGlobalRef(env, local);
        (*env)->DeleteLocalRef(env, local);
    }
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "makeGarbage", "(I)V"), count);
    jint right = 0;
    for (jsize i = 0; i < count; i++) {
        jobject local = (*env)->GetObjectArrayElement(env, objects, i);
        right += (*env)->IsSameObject(env, local, globals[i]);
        (*env)->DeleteLocalRef(env, local);
        (*env)->DeleteGlobalRef(env, globals[i]);
    }
    free(globals);
    return right;
}
