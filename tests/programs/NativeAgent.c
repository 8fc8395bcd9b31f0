#include <jvmti.h>
#include <stdio.h>
#include <string.h>

#define CALL(function, ...) (*jvmti)->function(jvmti, ##__VA_ARGS__)
#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_NativeAgent_##name(JNIEnv *env, jclass owner, ##__VA_ARGS__)

static jvmtiEnv *jvmti;
static jrawMonitorID monitor;
static jlong freed;

static void say_phase(const char *what) {
    jvmtiPhase phase;
    CALL(GetPhase, &phase);
    printf("%s in phase %d\n", what, phase);
}

static void JNICALL started(jvmtiEnv *agent, JNIEnv *env) { say_phase("start"); }
static void JNICALL ready(jvmtiEnv *agent, JNIEnv *env, jthread thread) { say_phase("init"); }
static void JNICALL dying(jvmtiEnv *agent, JNIEnv *env) { say_phase("death"); }

static void say_thread(const char *what, jthread thread) {
    jvmtiThreadInfo info;
    if (CALL(GetThreadInfo, thread, &info) == JVMTI_ERROR_NONE && strcmp(info.name, "the guest") == 0) {
        printf("%s of %s, priority %d\n", what, info.name, info.priority);
    }
}

static void JNICALL thread_started(jvmtiEnv *agent, JNIEnv *env, jthread thread) { say_thread("start", thread); }
static void JNICALL thread_ended(jvmtiEnv *agent, JNIEnv *env, jthread thread) { say_thread("end", thread); }

static void JNICALL prepared(jvmtiEnv *agent, JNIEnv *env, jthread thread, jclass class) {
    char *signature;
    jint status;
    CALL(GetClassSignature, class, &signature, NULL);
    CALL(GetClassStatus, class, &status);
    if (strcmp(signature, "LNativeAgent$Late;") == 0) printf("prepared %s, status %d\n", signature, status);
    CALL(Deallocate, (unsigned char *)signature);
}

static void JNICALL object_freed(jvmtiEnv *agent, jlong tag) {
    CALL(RawMonitorEnter, monitor);
    freed = tag;
    CALL(RawMonitorNotifyAll, monitor);
    CALL(RawMonitorExit, monitor);
}

static void JNICALL written(jvmtiEnv *agent, JNIEnv *env, jthread thread, jmethodID method, jlocation location,
                            jclass class, jobject object, jfieldID field, char type, jvalue value) {
    char *name;
    CALL(GetMethodName, method, &name, NULL, NULL);
    printf("%s writes %c %d\n", name, type, value.i);
}

static jint start(JavaVM *vm, char *options, int is_early) {
    jvmtiCapabilities wanted = {.can_tag_objects = 1, .can_generate_object_free_events = 1, .can_get_line_numbers = 1,
                                .can_set_native_method_prefix = 1, .can_generate_field_modification_events = is_early};
    jvmtiEventCallbacks callbacks = {.VMStart = started, .VMInit = ready, .VMDeath = dying, .ClassPrepare = prepared,
                                     .ThreadStart = thread_started, .ThreadEnd = thread_ended,
                                     .ObjectFree = object_freed, .FieldModification = written};
    jvmtiEvent events[] = {JVMTI_EVENT_VM_START, JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_CLASS_PREPARE,
                           JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END, JVMTI_EVENT_OBJECT_FREE};
    setvbuf(stdout, NULL, _IOLBF, 0);
    (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2);
    say_phase(options);
    int errors = CALL(AddCapabilities, &wanted) | CALL(SetEventCallbacks, &callbacks, sizeof callbacks);
    errors |= CALL(CreateRawMonitor, "freed", &monitor) | CALL(SetNativeMethodPrefix, "wrapped_");
    for (size_t i = 0; i < sizeof events / sizeof *events; i++) {
        errors |= CALL(SetEventNotificationMode, JVMTI_ENABLE, events[i], NULL);
    }
    printf("setting a property gives %d\n", CALL(SetSystemProperty, "given", "new"));
    return errors;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) { return start(vm, options, 1); }
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved) { return start(vm, options, 0); }
JNIEXPORT void JNICALL Agent_OnUnload(JavaVM *vm) { say_phase("unload"); }

NATIVE(void, describeStack) {
    jvmtiFrameInfo top;
    jint count, state;
    char *name, *descriptor;
    CALL(GetStackTrace, NULL, 0, 1, &top, &count);
    CALL(GetMethodName, top.method, &name, &descriptor, NULL);
    CALL(GetThreadState, NULL, &state);
    printf("%d frame: %s%s at %ld, state %x\n", count, name, descriptor, (long)top.location, state & 0xffff);
}

NATIVE(void, tag, jobject object, jlong tag) { CALL(SetTag, object, tag); }

static jint JNICALL reference(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class_tag,
                              jlong referrer_class_tag, jlong size, jlong *tag, jlong *referrer_tag, jint length, void *data) {
    if (kind != JVMTI_HEAP_REFERENCE_FIELD) return 0;
    printf("field %d of %ld is %ld\n", info->field.index, (long)*referrer_tag, (long)*tag);
    *tag += 10;
    return JVMTI_VISIT_OBJECTS;
}

static jint JNICALL primitive(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class_tag, jlong *tag,
                              jvalue value, jvmtiPrimitiveType type, void *sum) {
    *(int *)sum += value.i;
    return 0;
}

NATIVE(void, walkFrom, jobject object) {
    jvmtiHeapCallbacks callbacks = {.heap_reference_callback = reference, .primitive_field_callback = primitive};
    jvmtiHeapCallbacks values = {.primitive_field_callback = primitive};
    jlong changed = 12;
    jint count, near = 0, all = 0;
    CALL(FollowReferences, 0, NULL, object, &callbacks, &near);
    CALL(IterateThroughHeap, JVMTI_HEAP_FILTER_UNTAGGED, NULL, &values, &all);
    CALL(GetObjectsWithTags, 1, &changed, &count, NULL, NULL);
    printf("sums %d and %d, %d retagged\n", near, all, count);
}

NATIVE(jlong, awaitFreed) {
    CALL(ForceGarbageCollection);
    CALL(RawMonitorEnter, monitor);
    while (freed == 0) CALL(RawMonitorWait, monitor, 0);
    CALL(RawMonitorExit, monitor);
    return freed;
}

NATIVE(void, makeMistakes) {
    jmethodID method = (*env)->GetStaticMethodID(env, owner, "makeMistakes", "()V");
    jint number;
    jlocation location;
    jvmtiLineNumberEntry *lines;
    jvmtiError errors[] = {
        CALL(GetLineNumberTable, method, &number, &lines), CALL(GetFrameLocation, NULL, 1000, &method, &location),
        CALL(GetFrameCount, owner, &number), CALL(GetFrameCount, NULL, NULL), CALL(GetClassStatus, NULL, &number),
        CALL(SuspendThread, NULL), CALL(RawMonitorExit, monitor), CALL(SetEventNotificationMode, JVMTI_ENABLE, 1000, NULL),
    };
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        char *name;
        CALL(GetErrorName, errors[i], &name);
        puts(name);
    }
}

NATIVE(void, writeWatched) {
    jfieldID field = (*env)->GetStaticFieldID(env, owner, "watched", "I");
    CALL(SetFieldModificationWatch, owner, field);
    CALL(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_FIELD_MODIFICATION, NULL);
    (*env)->SetStaticIntField(env, owner, field, 5);
}

NATIVE(jint, answer) { return 41; }
