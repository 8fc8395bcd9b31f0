#include <jni.h>
#include <pthread.h>

static JavaVM *vm;
static jclass holder;
static jmethodID work;
static pthread_key_t key;

/* The C library runs this after the destructors of thread-local variables. */
static void at_thread_exit(void *value) {
    JNIEnv *env = value;
    (*env)->CallStaticVoidMethod(env, holder, work, JNI_TRUE);
    (*vm)->DetachCurrentThread(vm);
}

static void *run(void *unused) {
    JNIEnv *env;
    (*vm)->AttachCurrentThread(vm, (void **) &env, NULL);
    pthread_setspecific(key, env);
    (*env)->CallStaticVoidMethod(env, holder, work, JNI_FALSE);
    (*env)->ExceptionCheck(env);
    return unused;
}

JNIEXPORT void JNICALL Java_CallsAtThreadExit_runThread(JNIEnv *env, jclass class) {
    pthread_t thread;
    (*env)->GetJavaVM(env, &vm);
    holder = (*env)->NewGlobalRef(env, class);
    work = (*env)->GetStaticMethodID(env, class, "work", "(Z)V");
    pthread_key_create(&key, at_thread_exit);
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
}
