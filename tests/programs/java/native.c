/* The native half of Native.java. */
#include <jni.h>
#include <pthread.h>

static JavaVM *vm;

static jbyte registered(JNIEnv *env, jclass class) { return -3; }

jint JNI_OnLoad(JavaVM *loading, void *reserved) {
    JNIEnv *env;
    JNINativeMethod method = {"registered", "()B", registered};
    vm = loading;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
    (*env)->RegisterNatives(env, (*env)->FindClass(env, "Native"), &method, 1);
    return JNI_VERSION_1_8;
}

jdouble Java_Native_mixed(JNIEnv *env, jclass class, jint a, jdouble b, jlong c, jfloat d, jbyte e, jchar f,
                          jshort g, jboolean h, jstring i, jdouble j, jdouble k, jdouble l, jdouble m,
                          jdouble n, jdouble o, jfloat p, jdouble q, jint r) {
    double all[] = {a, b, c, d, e, f, g, h, (*env)->GetStringUTFLength(env, i), j, k, l, m, n, o, p, q, r}, sum = 0;
    for (int index = 0; index < 18; index++) sum += all[index] * (index + 1);
    return sum;
}

jstring Java_Native_callBack(JNIEnv *env, jobject this, jintArray numbers) {
    jclass class = (*env)->GetObjectClass(env, this);
    jfieldID total = (*env)->GetFieldID(env, class, "total", "J");
    jint *elements = (*env)->GetIntArrayElements(env, numbers, NULL);
    (*env)->SetLongField(env, this, total, (*env)->GetLongField(env, this, total) + elements[2]);
    elements[0] = 9;
    (*env)->ReleaseIntArrayElements(env, numbers, elements, 0);
    (*env)->PushLocalFrame(env, 4);
    jmethodID describe = (*env)->GetMethodID(env, class, "describe", "(JFLjava/lang/Object;Z)Ljava/lang/String;");
    jobject text = (*env)->CallObjectMethod(env, this, describe, 1LL << 40, 0.5f, (*env)->NewStringUTF(env, "made"), JNI_TRUE);
    return (*env)->PopLocalFrame(env, text);
}

void Java_Native_fail(JNIEnv *env, jclass class, jstring message) {
    const char *text = (*env)->GetStringUTFChars(env, message, NULL);
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalStateException"), text);
    (*env)->ReleaseStringUTFChars(env, message, text);
}

static void *run(void *work) {
    JNIEnv *env;
    JavaVMAttachArgs how = {JNI_VERSION_1_8, "attached", NULL};
    (*vm)->AttachCurrentThread(vm, (void **)&env, &how);
    (*env)->CallVoidMethod(env, work, (*env)->GetMethodID(env, (*env)->GetObjectClass(env, work), "run", "()V"));
    (*env)->DeleteGlobalRef(env, work);
    (*vm)->DetachCurrentThread(vm);
    return NULL;
}

void Java_Native_onOwnThread(JNIEnv *env, jclass class, jobject work) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, (*env)->NewGlobalRef(env, work));
    pthread_join(thread, NULL);
}
