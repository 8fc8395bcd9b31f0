#include <jni.h>

JNIEXPORT void Java_Lint_fine(void) {}
JNIEXPORT void Java_Lint_under_score(void) {}
__attribute__((visibility("hidden"), used)) void Java_Lint_hidden(void) {}
JNIEXPORT void Java_Lint_retyped__I(void) {}
JNIEXPORT void Java_old_Lint_moved(void) {}
JNIEXPORT void Java_Lint_overloaded(void) {}
JNIEXPORT void Java_Lint_forgottenLongAgo(void) {}

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
    JNIEnv *env;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_10);
    (*env)->RegisterNatives(env, (*env)->FindClass(env, "Lint"), &(JNINativeMethod){"registered", "(I)V", Java_Lint_fine}, 1);
    return JNI_VERSION_10;
}
