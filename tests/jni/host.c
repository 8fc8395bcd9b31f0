// Embeds the VM on the process's first thread, with the hook that is told of System.exit.
#include <jni.h>
#include <stdio.h>

static void exiting(jint status) { printf("exit hook %d\n", status); }

int main(int argc, char **argv) {
    JavaVM *vm;
    JNIEnv *env;
    JavaVMOption options[] = {{"-Xno-such-option"}, {"exit", exiting}};
    JavaVMInitArgs args = {JNI_VERSION_10, 2, options, JNI_FALSE};
    printf("refused %d\n", JNI_CreateJavaVM(&vm, (void **)&env, &args));
    args.ignoreUnrecognized = JNI_TRUE;
    printf("created %d\n", JNI_CreateJavaVM(&vm, (void **)&env, &args));
    JavaVM *second;
    JNIEnv *unused;
    printf("again %d\n", JNI_CreateJavaVM(&second, (void **)&unused, &args));

    jclass system = (*env)->FindClass(env, "java/lang/System");
    jmethodID property = (*env)->GetStaticMethodID(env, system, "getProperty", "(Ljava/lang/String;)Ljava/lang/String;");
    jstring name = (*env)->CallStaticObjectMethod(env, system, property, (*env)->NewStringUTF(env, "java.vm.vendor"));
    puts((*env)->GetStringUTFChars(env, name, NULL));
    (*env)->CallStaticVoidMethod(env, system, (*env)->GetStaticMethodID(env, system, "exit", "(I)V"), 7);
    return 0;
}
