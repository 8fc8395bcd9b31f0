// Embeds the VM on the process's first thread, with its three hooks. An argument chooses another end.
#include <jvmti.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void exiting(jint status) { printf("exit hook %d\n", status); }

static void aborting(void) {
    puts("abort hook");
    exit(9);
}

static jint printing(FILE *stream, const char *format, va_list arguments) {
    printf("%s hook: ", stream == stderr ? "error" : "output");
    return vprintf(format, arguments);
}

static void call_exit(JNIEnv *env, jint status) {
    jclass system = (*env)->FindClass(env, "java/lang/System");
    (*env)->CallStaticVoidMethod(env, system, (*env)->GetStaticMethodID(env, system, "exit", "(I)V"), status);
}

static void JNICALL dying(jvmtiEnv *agent, JNIEnv *env) {
    puts("death");
    call_exit(env, 8);
}

static void exit_again_at_death(JavaVM *vm) {
    jvmtiEnv *agent;
    jvmtiEventCallbacks callbacks = {.VMDeath = dying};
    (*vm)->GetEnv(vm, (void **)&agent, JVMTI_VERSION_1_2);
    (*agent)->SetEventCallbacks(agent, &callbacks, sizeof callbacks);
    (*agent)->SetEventNotificationMode(agent, JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, NULL);
}

int main(int argc, char **argv) {
    JavaVM *vm;
    JNIEnv *env;
    JavaVMOption options[] = {{"-Xno-such-option"}, {"exit", exiting}, {"abort", aborting}, {"vfprintf", printing}};
    JavaVMInitArgs args = {JNI_VERSION_10, 4, options, JNI_FALSE};
    printf("refused %d\n", JNI_CreateJavaVM(&vm, (void **)&env, &args));
    args.ignoreUnrecognized = JNI_TRUE;
    printf("created %d\n", JNI_CreateJavaVM(&vm, (void **)&env, &args));
    JavaVM *second;
    JNIEnv *unused;
    printf("again %d\n", JNI_CreateJavaVM(&second, (void **)&unused, &args));
    if (argc > 1 && strcmp(argv[1], "fatal") == 0) (*env)->FatalError(env, "100% broken");
    if (argc > 1 && strcmp(argv[1], "twice") == 0) exit_again_at_death(vm);

    jclass system = (*env)->FindClass(env, "java/lang/System");
    jmethodID property = (*env)->GetStaticMethodID(env, system, "getProperty", "(Ljava/lang/String;)Ljava/lang/String;");
    jstring name = (*env)->CallStaticObjectMethod(env, system, property, (*env)->NewStringUTF(env, "java.vm.vendor"));
    puts((*env)->GetStringUTFChars(env, name, NULL));
    call_exit(env, 7);
    return 0;
}
