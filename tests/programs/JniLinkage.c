// Native half of JniLinkage.java.
#include <jni.h>
#include <stdio.h>

JNIEXPORT jint JNICALL Java_JniLinkage_under_1score(JNIEnv *env, jclass cls) { return 1; }
JNIEXPORT jint JNICALL Java_JniLinkage_caf_000e9(JNIEnv *env, jclass cls) { return 2; }
JNIEXPORT jint JNICALL Java_JniLinkage_00024Inner_nested(JNIEnv *env, jclass cls) { return 3; }
JNIEXPORT jint JNICALL Java_JniLinkage_over__(JNIEnv *env, jclass cls) { return 4; }
JNIEXPORT jint JNICALL Java_JniLinkage_over___3_3I(JNIEnv *env, jclass cls, jobjectArray values) { return 5; }
JNIEXPORT jint JNICALL Java_JniLinkage_over__Ljava_lang_String_2J(JNIEnv *env, jclass cls, jstring text, jlong number) { return 6; }
JNIEXPORT jint JNICALL Java_JniLinkage_longNameOnly__D(JNIEnv *env, jclass cls, jdouble value) { return 7; }
JNIEXPORT jint JNICALL Java_JniLinkage_00024Late_answer(JNIEnv *env, jclass cls) { return 3; }

JNIEXPORT jlong JNICALL Java_JniLinkage_dirtyBoolean(JNIEnv *env, jclass cls, jlong bits) { return bits; }
JNIEXPORT jlong JNICALL Java_JniLinkage_dirtyByte(JNIEnv *env, jclass cls, jlong bits) { return bits; }
JNIEXPORT jlong JNICALL Java_JniLinkage_dirtyChar(JNIEnv *env, jclass cls, jlong bits) { return bits; }
JNIEXPORT jlong JNICALL Java_JniLinkage_dirtyShort(JNIEnv *env, jclass cls, jlong bits) { return bits; }
JNIEXPORT jlong JNICALL Java_JniLinkage_dirtyInt(JNIEnv *env, jclass cls, jlong bits) { return bits; }

static jint twice(JNIEnv *env, jclass cls, jint value) { return 2 * value; }
static jint one(JNIEnv *env, jclass cls) { return 1; }
static jint two(JNIEnv *env, jclass cls) { return 2; }

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    JNIEnv *env;
    void *other;
    jint status = (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_10);
    printf("JNI_OnLoad %d, version %x, future version %d\n", status, (*env)->GetVersion(env), (*vm)->GetEnv(vm, &other, 0x00630000));
    fflush(stdout);
    JNINativeMethod method = {"registered", "(I)I", twice};
    return (*env)->RegisterNatives(env, (*env)->FindClass(env, "JniLinkage"), &method, 1) == JNI_OK ? JNI_VERSION_10 : JNI_ERR;
}

JNIEXPORT jint JNICALL Java_JniLinkage_rebind(JNIEnv *env, jclass cls, jclass late, jint which) {
    JNINativeMethod choices[] = {{"answer", "()I", one}, {"answer", "()I", two}, {"absent", "()I", one}};
    return which < 3 ? (*env)->RegisterNatives(env, late, &choices[which], 1) : (*env)->UnregisterNatives(env, late);
}

static jboolean holds(JNIEnv *env, jobject lock) {
    jclass thread = (*env)->FindClass(env, "java/lang/Thread");
    return (*env)->CallStaticBooleanMethod(env, thread, (*env)->GetStaticMethodID(env, thread, "holdsLock", "(Ljava/lang/Object;)Z"), lock);
}

JNIEXPORT jboolean JNICALL Java_JniLinkage_holdsClass(JNIEnv *env, jclass cls) { return holds(env, cls); }
JNIEXPORT jboolean JNICALL Java_JniLinkage_holdsThis(JNIEnv *env, jobject self) { return holds(env, self); }

JNIEXPORT jstring JNICALL Java_JniLinkage_mixed(JNIEnv *env, jclass cls, jbyte a, jfloat b, jshort c, jdouble d, jchar e, jfloat f,
        jint g, jdouble h, jlong i, jfloat j, jboolean k, jdouble l, jobject m, jfloat n, jbyte o, jdouble p, jshort q, jfloat r,
        jobject s, jdouble t, jlong u) {
    char text[256];
    snprintf(text, sizeof text, "%d %g %d %g %d %g %d %g %ld %g %d %g %d %g %d %g %d %g %d %g %ld",
             a, b, c, d, e, f, g, h, (long)i, j, k, l, m == NULL, n, o, p, q, r, (*env)->GetArrayLength(env, s), t, (long)u);
    return (*env)->NewStringUTF(env, text);
}
