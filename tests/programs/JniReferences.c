// Native half of JniReferences.java.
#include <jni.h>
#include <stdio.h>

#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_JniReferences_##name(JNIEnv *env, jclass cls, ##__VA_ARGS__)

// Both live as long as the library: a cache is no leak, and a weak reference to a loaded class may be used directly.
static jclass string_class;
static jweak own_class;

static void upcall(JNIEnv *env, const char *name) {
    (*env)->CallStaticVoidMethod(env, own_class, (*env)->GetStaticMethodID(env, own_class, name, "()V"));
}

NATIVE(void, kinds, jobject value) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    string_class = (*env)->NewGlobalRef(env, (*env)->FindClass(env, "java/lang/String"));
    own_class = (*env)->NewWeakGlobalRef(env, cls);
    jobject global = (*env)->NewGlobalRef(env, value);
    jweak weak = (*env)->NewWeakGlobalRef(env, global);
    jobject local = (*env)->NewLocalRef(env, weak);
    printf("kinds %d %d %d %d\n", (*env)->GetObjectRefType(env, value), (*env)->GetObjectRefType(env, local),
           (*env)->GetObjectRefType(env, global), (*env)->GetObjectRefType(env, weak));
    printf("same %d %d %d\n", (*env)->IsSameObject(env, local, weak), (*env)->IsSameObject(env, global, cls), (*env)->IsSameObject(env, NULL, NULL));
    printf("null %d %d %d\n", !(*env)->NewLocalRef(env, NULL), !(*env)->NewGlobalRef(env, NULL), !(*env)->NewWeakGlobalRef(env, NULL));
    (*env)->DeleteWeakGlobalRef(env, weak);
    (*env)->DeleteGlobalRef(env, global);
    (*env)->DeleteLocalRef(env, local);
    (*env)->DeleteLocalRef(env, value);
    (*env)->DeleteLocalRef(env, NULL);
    (*env)->DeleteGlobalRef(env, NULL);
    (*env)->DeleteWeakGlobalRef(env, NULL);
}

NATIVE(jstring, frames, jint count) {
    jstring texts[count];
    for (jint i = 0; i < 100 * count; i++) (*env)->DeleteLocalRef(env, (*env)->NewStringUTF(env, "brief"));
    if ((*env)->PushLocalFrame(env, 1) != JNI_OK || (*env)->EnsureLocalCapacity(env, count + 1) != JNI_OK) return NULL;
    for (jint i = 0; i < count; i++) {
        char text[32];
        snprintf(text, sizeof text, "local %d", i);
        if ((*env)->PushLocalFrame(env, 2) != JNI_OK) return NULL;
        (*env)->NewIntArray(env, 100);
        texts[i] = (*env)->PopLocalFrame(env, (*env)->NewStringUTF(env, text));
    }
    upcall(env, "collect");
    return (*env)->PopLocalFrame(env, (*env)->ExceptionCheck(env) ? NULL : texts[count / 2]);
}

static jweak weak;

NATIVE(void, watch, jobject value) {
    (*env)->DeleteWeakGlobalRef(env, weak);
    weak = (*env)->NewWeakGlobalRef(env, value);
}

NATIVE(jobject, watched) {
    printf("cleared %d\n", (*env)->IsSameObject(env, weak, NULL));
    return (*env)->NewLocalRef(env, weak);
}

enum { HELD = 2000 };
static jobject held[HELD];

NATIVE(void, hold, jobjectArray values) {
    for (jint i = 0; i < HELD; i++) {
        jobject value = (*env)->GetObjectArrayElement(env, values, i);
        held[i] = (*env)->NewGlobalRef(env, value);
        (*env)->DeleteLocalRef(env, value);
    }
}

NATIVE(jint, release) {
    jint sum = 0;
    for (jint i = 0; i < HELD; i++) {
        sum += (*env)->GetArrayLength(env, held[i]);
        (*env)->DeleteGlobalRef(env, held[i]);
    }
    return sum;
}

// Elements may outlive the native call and be released through another reference to the same array.
static jintArray borrowed;
static jint *elements;

NATIVE(void, borrow, jintArray values) {
    borrowed = (*env)->NewGlobalRef(env, values);
    elements = (*env)->GetIntArrayElements(env, values, NULL);
}

NATIVE(void, giveBack) {
    elements[0] = 10;
    (*env)->ReleaseIntArrayElements(env, borrowed, elements, 0);
    (*env)->DeleteGlobalRef(env, borrowed);
}

NATIVE(void, relations, jobject value, jobject thread) {
    jclass object = (*env)->GetSuperclass(env, string_class);
    jclass comparable = (*env)->FindClass(env, "java/lang/Comparable");
    jclass objects = (*env)->FindClass(env, "[Ljava/lang/Object;");
    jclass type = (*env)->GetObjectClass(env, value);
    printf("superclass %d %d %d\n", !(*env)->GetSuperclass(env, object), !(*env)->GetSuperclass(env, comparable),
           (*env)->IsSameObject(env, (*env)->GetSuperclass(env, type), object));
    printf("assignable %d %d %d\n", (*env)->IsAssignableFrom(env, string_class, comparable),
           (*env)->IsAssignableFrom(env, comparable, string_class), (*env)->IsAssignableFrom(env, type, objects));
    printf("instance %d %d %d\n", (*env)->IsInstanceOf(env, value, objects), (*env)->IsInstanceOf(env, value, comparable),
           (*env)->IsInstanceOf(env, NULL, comparable));
#ifdef JNI_VERSION_21
    printf("virtual %d %d\n", (*env)->IsVirtualThread(env, thread), (*env)->IsVirtualThread(env, NULL));
#endif
}

NATIVE(jobject, moduleOf, jclass type) {
    return (*env)->GetModule(env, type);
}

NATIVE(jclass, define, jobject loader, jbyteArray bytes) {
    jint length = (*env)->GetArrayLength(env, bytes);
    jbyte *raw = (*env)->GetByteArrayElements(env, bytes, NULL);
    jclass defined = (*env)->DefineClass(env, "JniReferences$Guest", loader, raw, length);
    (*env)->ReleaseByteArrayElements(env, bytes, raw, JNI_ABORT);
    return defined;
}

NATIVE(void, raise, jint which, jthrowable given) {
    jclass state = (*env)->FindClass(env, "java/lang/IllegalStateException");
    switch (which) {
    case 0: (*env)->Throw(env, given); break;
    case 1: (*env)->ThrowNew(env, state, "from C"); break;
    case 2: (*env)->ThrowNew(env, state, NULL); break;
    case 3: {
        upcall(env, "fail");
        jthrowable caught = (*env)->ExceptionOccurred(env);
        (*env)->ExceptionClear(env);
        (*env)->Throw(env, caught);
        break;
    }
    case 4: (*env)->FindClass(env, "no/such/Type"); break;
    case 5: (*env)->GetMethodID(env, cls, "fail", "()V"); break;
    case 6: (*env)->GetFieldID(env, cls, "absent", "I"); break;
    case 7: (*env)->AllocObject(env, (*env)->FindClass(env, "java/lang/Number")); break;
    case 8: (*env)->DefineClass(env, "Broken", NULL, (const jbyte *)"no class file", 13); break;
    case 9:
        (*env)->Throw(env, given);
        (*env)->ExceptionDescribe(env);
        break;
    }
}

// Everything after the upcall is on the specification's list of what may be called with an exception pending.
NATIVE(void, cleanUpWhileFailing, jstring text, jintArray values) {
    const char *utf = (*env)->GetStringUTFChars(env, text, NULL);
    const jchar *chars = (*env)->GetStringChars(env, text, NULL);
    jint *numbers = (*env)->GetIntArrayElements(env, values, NULL);
    jobject global = (*env)->NewGlobalRef(env, text);
    jweak observer = (*env)->NewWeakGlobalRef(env, text);
    (*env)->MonitorEnter(env, values);
    numbers[1] = 20;
    upcall(env, "fail");
    if ((*env)->PushLocalFrame(env, 1) == JNI_OK) (*env)->PopLocalFrame(env, NULL);
    (*env)->MonitorExit(env, values);
    (*env)->DeleteWeakGlobalRef(env, observer);
    (*env)->DeleteGlobalRef(env, global);
    (*env)->ReleaseIntArrayElements(env, values, numbers, 0);
    (*env)->ReleaseStringChars(env, text, chars);
    (*env)->ReleaseStringUTFChars(env, text, utf);
    (*env)->DeleteLocalRef(env, text);
}
