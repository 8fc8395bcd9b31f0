#include <jvmti.h>
#include <stdio.h>
#include <string.h>

#define CALL(function, ...) (*jvmti)->function(jvmti, ##__VA_ARGS__)
#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_AgentAndClasses_##name(JNIEnv *env, jclass owner, ##__VA_ARGS__)

static jvmtiEnv *jvmti;
static jmethodID remembered;
static char text[200];

static void JNICALL prepared(jvmtiEnv *agent, JNIEnv *env, jthread thread, jclass class) {
    char *signature;
    CALL(GetClassSignature, class, &signature, NULL);
    if (strcmp(signature, "LAgentAndClasses$Awaited;") == 0) {
        jclass main = (*env)->FindClass(env, "AgentAndClasses");
        (*env)->CallStaticVoidMethod(env, main, (*env)->GetStaticMethodID(env, main, "whilePreparing", "()V"));
    }
    CALL(Deallocate, (unsigned char *)signature);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    jvmtiCapabilities wanted = {.can_get_owned_monitor_stack_depth_info = 1};
    jvmtiEventCallbacks callbacks = {.ClassPrepare = prepared};
    (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2);
    return CALL(AddCapabilities, &wanted) | CALL(SetEventCallbacks, &callbacks, sizeof callbacks) |
           CALL(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_CLASS_PREPARE, NULL);
}

NATIVE(void, remember, jclass passing) { remembered = (*env)->GetStaticMethodID(env, passing, "method", "()V"); }

NATIVE(jstring, nameOfRemembered) {
    char *name = "no name";
    jclass holder;
    jvmtiError of_name = CALL(GetMethodName, remembered, &name, NULL, NULL);
    sprintf(text, "%s, errors %d and %d", name, of_name, CALL(GetMethodDeclaringClass, remembered, &holder));
    return (*env)->NewStringUTF(env, text);
}

NATIVE(jstring, lockAndList, jobject lock) {
    jint count;
    jvmtiMonitorStackDepthInfo *owned;
    (*env)->MonitorEnter(env, lock);
    CALL(GetOwnedMonitorStackDepthInfo, NULL, &count, &owned);
    (*env)->MonitorExit(env, lock);
    int is_listed = count == 1 && (*env)->IsSameObject(env, owned->monitor, lock);
    sprintf(text, "monitor listed: %d, at depth %d", is_listed, is_listed ? owned->stack_depth : 0);
    return (*env)->NewStringUTF(env, text);
}

NATIVE(jstring, topOfAllStacks) {
    jint count;
    jthread self;
    jvmtiStackInfo *stacks;
    CALL(GetCurrentThread, &self);
    CALL(GetAllStackTraces, 5, &stacks, &count);
    for (jvmtiStackInfo *stack = stacks; stack < stacks + count; stack++) {
        char *name;
        if (!(*env)->IsSameObject(env, stack->thread, self)) continue;
        CALL(GetMethodName, stack->frame_buffer->method, &name, NULL, NULL);
        sprintf(text, "%d frames, the newest %s, state %x", stack->frame_count, name, stack->state & 0xffff);
    }
    return (*env)->NewStringUTF(env, text);
}
