// One function for each rule of JNI, which breaks it on the line that the checker must name.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdio.h>

#define J(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define CASE(name) JNIEXPORT void name(JNIEnv *env, jobject self, jclass type, jintArray numbers, jstring word, jclass plugin)
#define STATIC(name, signature) J(GetStaticMethodID, type, name, signature)

static JavaVM *vm;
static jobject kept;
static jmethodID kept_id;
static jobject result;

JNIEXPORT jstring JNICALL Java_Misuse_run(JNIEnv *env, jobject self, jstring name, jintArray numbers, jstring word, jclass plugin) {
    char symbol[64];
    Dl_info library;
    J(GetJavaVM, &vm);
    J(GetStringUTFRegion, name, 0, J(GetStringLength, name), symbol);
    dladdr(&vm, &library);
    void (*function)(JNIEnv *, jobject, jclass, jintArray, jstring, jclass) = dlsym(dlopen(library.dli_fname, RTLD_LAZY), symbol);
    result = NULL;
    function(env, self, J(GetObjectClass, self), numbers, word, plugin);
    return result;
}

// What a C++ compiler makes of Java_Misuse_in_1cxx without extern "C".
JNIEXPORT void _Z19Java_Misuse_in_1cxxP7JNIEnv_P7_jclass(void) {}

static void on_another_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, argument);
    pthread_join(thread, NULL);
}

static JNIEnv *attach(void) {
    JNIEnv *env;
    (*vm)->AttachCurrentThread(vm, (void **)&env, NULL);
    return env;
}

static void *use_env(void *other) { JNIEnv *env = other; J(GetVersion); return NULL; }
static void *use_local(void *local) { JNIEnv *env = attach(); J(GetArrayLength, local); (*vm)->DetachCurrentThread(vm); return NULL; }
static void *stay_attached(void *unused) { attach(); return NULL; }

CASE(foreign_env) { on_another_thread(use_env, env); }
CASE(foreign_local) { on_another_thread(use_local, numbers); }
CASE(no_detach) { on_another_thread(stay_attached, NULL); }

CASE(pending) { J(CallStaticVoidMethod, type, STATIC("fail", "()V")); J(NewIntArray, 1); J(ExceptionClear); }
CASE(unchecked) { J(CallStaticIntMethod, type, STATIC("twice", "(I)I"), 1); J(NewIntArray, 1); }

CASE(allocate_in_critical) { void *raw = J(GetPrimitiveArrayCritical, numbers, NULL); J(NewIntArray, 1); J(ReleasePrimitiveArrayCritical, numbers, raw, 0); }
CASE(return_in_critical) { J(GetStringCritical, word, NULL); }

CASE(keep_argument) { kept = word; }
CASE(use_kept) { J(GetStringLength, kept); }
CASE(deleted_local) { jstring old = J(NewStringUTF, "a"); J(DeleteLocalRef, old); J(NewStringUTF, "b"); J(GetStringLength, old); }
CASE(popped_local) { J(PushLocalFrame, 1); jstring old = J(NewStringUTF, "a"); J(PopLocalFrame, NULL); J(GetStringLength, old); }
CASE(deleted_global) { jobject old = J(NewGlobalRef, word); J(DeleteGlobalRef, old); J(NewGlobalRef, word); J(GetStringLength, old); }
CASE(wild_reference) { J(GetObjectClass, (jobject)0x12345670); }
CASE(wrong_delete) { J(DeleteGlobalRef, J(NewWeakGlobalRef, word)); }
CASE(watch) { kept = J(NewWeakGlobalRef, J(NewStringUTF, "brief")); }
CASE(collect) { J(CallStaticVoidMethod, type, STATIC("collect", "()V")); }
CASE(overflow) { for (int i = 0; i < 100; i++) J(NewLocalRef, word); }
CASE(unpopped) { J(PushLocalFrame, 1); }
CASE(unpushed) { J(PopLocalFrame, NULL); }
CASE(leak_global) { kept = J(NewGlobalRef, word); }

CASE(null_class) { J(GetMethodID, NULL, "size", "()I"); }
CASE(null_id) { J(CallIntMethod, self, NULL); }
CASE(field_as_method) { J(CallIntMethod, self, (jmethodID)J(GetFieldID, type, "wide", "J")); }
CASE(keep_plugin_id) { kept_id = J(GetStaticMethodID, plugin, "answer", "()I"); }
CASE(use_plugin_id) { J(CallStaticIntMethod, plugin, kept_id); }
CASE(field_type) { J(GetIntField, self, J(GetFieldID, type, "wide", "J")); }
CASE(field_value) { J(SetObjectField, self, J(GetFieldID, type, "text", "Ljava/lang/String;"), numbers); }
CASE(static_field) { J(GetIntField, self, J(GetStaticFieldID, type, "shared", "I")); }
CASE(receiver) { J(CallIntMethod, word, J(GetMethodID, type, "size", "()I")); }
CASE(argument) { J(CallStaticVoidMethodA, type, STATIC("accept", "([Ljava/lang/CharSequence;)V"), &(jvalue){.l = numbers}); }
CASE(result_type) { J(CallLongMethod, self, J(GetMethodID, type, "size", "()I")); }
CASE(not_constructor) { J(NewObject, type, J(GetMethodID, type, "size", "()I")); }
CASE(not_throwable) { J(ThrowNew, type, "text"); }
CASE(array_type) { J(GetLongArrayElements, numbers, NULL); }
CASE(wrong_return) { result = numbers; }
CASE(boolean_value) { J(SetBooleanField, self, J(GetFieldID, type, "flag", "Z"), 4); }
CASE(plain_utf8) { J(NewStringUTF, "\xf0\x9f\x98\x80"); }
CASE(dotted_name) { J(FindClass, "java.lang.String"); J(ExceptionClear); }
CASE(bad_signature) { J(GetMethodID, type, "size", "()Ljava/lang/String"); J(ExceptionClear); }

CASE(past_the_end) { jint *e = J(GetIntArrayElements, numbers, NULL); e[8] = 1; J(ReleaseIntArrayElements, numbers, e, 0); }
CASE(before_the_start) { jint *e = J(GetPrimitiveArrayCritical, numbers, NULL); e[-1] = 1; J(ReleasePrimitiveArrayCritical, numbers, e, 0); }
CASE(after_release) { jint *e = J(GetIntArrayElements, numbers, NULL); J(ReleaseIntArrayElements, numbers, e, 0); e[1] = 1; }
CASE(released_twice) { const char *c = J(GetStringUTFChars, word, NULL); J(ReleaseStringUTFChars, word, c); J(ReleaseStringUTFChars, word, c); }
CASE(wrong_release) { J(ReleaseStringChars, word, (const jchar *)J(GetStringUTFChars, word, NULL)); }
CASE(release_mode) { J(ReleaseIntArrayElements, numbers, J(GetIntArrayElements, numbers, NULL), 7); }
CASE(modified_string) { char *c = (char *)J(GetStringUTFChars, word, NULL); c[0] = 'W'; J(ReleaseStringUTFChars, word, c); }
CASE(leak_chars) { J(GetStringUTFChars, word, NULL); }
CASE(held_monitor) { J(MonitorEnter, type); }

// These are legal.
JNIEXPORT jobject cache[1000];
CASE(fill_cache) { static int used; cache[used++] = J(NewGlobalRef, word); }
CASE(nested_criticals) {
    jint *first = J(GetPrimitiveArrayCritical, numbers, NULL), *second = J(GetPrimitiveArrayCritical, numbers, NULL), seen;
    second[0] = 5;
    J(ReleasePrimitiveArrayCritical, numbers, second, 0);
    J(ReleasePrimitiveArrayCritical, numbers, first, 0);
    J(GetIntArrayRegion, numbers, 0, 1, &seen);
    printf("nested %d\n", seen);
}
CASE(is_copy) {
    jboolean copied;
    J(ReleaseIntArrayElements, numbers, J(GetIntArrayElements, numbers, &copied), 0);
    printf("copied %d\n", copied);
}
CASE(moves) {
    void *before = J(GetPrimitiveArrayCritical, numbers, NULL);
    J(ReleasePrimitiveArrayCritical, numbers, before, 0);
    void *after = J(GetPrimitiveArrayCritical, numbers, NULL);
    J(ReleasePrimitiveArrayCritical, numbers, after, 0);
    printf("moved %d\n", before != after);
}

// The first allocation's failure is handled, and the second's is not.
CASE(careless) {
    if (J(NewIntArray, 1) == NULL) return;
    J(GetStringLength, J(NewStringUTF, "text"));
}
