//! What the JDK's libraries import from `libjvm.so`.
//!
//! The program itself stands in for that library: it is linked with that name as its own, and
//! exports these symbols. Most belong to natives that are written in Rust instead, and are never
//! called.

use std::ffi::{CStr, VaList, c_char, c_int, c_void};

pub use libc::{dlclose, dlsym, fprintf, pthread_mutex_lock, pthread_mutex_unlock};

pub use super::invocation::{created_vms, is_supported};
use super::{Env, Handle, Text, serve};
use crate::throw::throw;
use crate::vm::vm;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, list: VaList) -> c_int;
    pub fn vfprintf(file: *mut libc::FILE, format: *const c_char, list: VaList) -> c_int;
}

/// # Safety
/// As for `vsnprintf`. It gives -1 if the text does not fit.
pub unsafe extern "C" fn format_list(
    buffer: *mut c_char,
    size: usize,
    format: *const c_char,
    list: VaList,
) -> c_int {
    // SAFETY: the caller's promise.
    let length = unsafe { vsnprintf(buffer, size, format, list) };
    if (length as usize) < size { length } else { -1 }
}

/// # Safety
/// As for `snprintf`.
pub unsafe extern "C" fn format(
    buffer: *mut c_char,
    size: usize,
    format: *const c_char,
    list: ...
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { format_list(buffer, size, format, list) }
}

/// # Safety
/// `path` is a C string.
pub unsafe extern "C" fn load_library(path: *const c_char, throws: bool) -> *mut c_void {
    // SAFETY: the caller's promise; a failure leaves a message.
    unsafe {
        let library = libc::dlopen(path, libc::RTLD_LAZY);
        if library.is_null() && throws {
            let problem = CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned();
            serve::<()>(|| {
                throw!(UnsatisfiedLinkError, "{}: {problem}", Text(path).get().unwrap_or_default())
            });
        }
        library
    }
}

pub extern "C" fn load_zip_library() -> usize {
    // SAFETY: it is the JDK's own.
    unsafe { libloading::os::unix::Library::new(vm().jdk().home.join("lib/libzip.so")) }
        .map_or(0, |it| it.into_raw() as usize)
}

pub extern "C" fn same(path: usize) -> usize {
    path
}

pub extern "C" fn no() -> usize {
    0
}

pub extern "C" fn yes() -> usize {
    1
}

pub extern "C" fn new_lock() -> Box<libc::pthread_mutex_t> {
    Box::new(libc::PTHREAD_MUTEX_INITIALIZER)
}

pub extern "C" fn drop_lock(_: Box<libc::pthread_mutex_t>) {}

pub extern "C" fn nano_time() -> i64 {
    crate::natives::nanoseconds(rustix::time::ClockId::Monotonic)
}

pub extern "C" fn millisecond_time() -> i64 {
    crate::natives::nanoseconds(rustix::time::ClockId::Realtime) / 1_000_000
}

pub extern "C" fn processors() -> i32 {
    crate::natives::processors()
}

pub extern "C" fn identity_hash(_: Env, object: Handle) -> i32 {
    serve(|| Ok(object.get().non_null().map_or(0, crate::threads::monitor::hash)))
}

/// A table in which every function gives zero, since the library asks it only for its version.
pub extern "C" fn management() -> &'static [extern "C" fn() -> usize; 64] {
    &[no; 64]
}

pub extern "C" fn unsupported() {
    serve::<()>(|| {
        throw!(UnsupportedOperationException, "this function of HotSpot is not supported")
    });
}

/// Defines the symbols of `libjvm.so`. It must stand in the program's own crate, which must also
/// be linked as `languages/link.rs` shows.
#[macro_export]
macro_rules! export_jvm {
    (@ $($function:path: $($symbol:ident)+;)*) => {$(
        std::arch::global_asm!(
            $(concat!(".globl ", stringify!($symbol), "\n", stringify!($symbol), ":"),)+
            "jmp {}",
            sym $function,
        );
    )*};
    () => {
        $crate::export_jvm! { @
            $crate::exports::format_list: jio_vsnprintf;
            $crate::exports::format: jio_snprintf;
            $crate::exports::vfprintf: jio_vfprintf;
            $crate::exports::fprintf: jio_fprintf;
            $crate::exports::load_library: JVM_LoadLibrary;
            $crate::exports::load_zip_library: JVM_LoadZipLibrary;
            $crate::exports::dlclose: JVM_UnloadLibrary;
            $crate::exports::dlsym: JVM_FindLibraryEntry;
            $crate::exports::is_supported: JVM_IsSupportedJNIVersion;
            $crate::exports::created_vms: JNI_GetCreatedJavaVMs;
            $crate::exports::same: JVM_NativePath;
            $crate::exports::no: JVM_IsStaticallyLinked JVM_IsContainerized;
            $crate::exports::yes: JVM_IsUseContainerSupport;
            $crate::exports::new_lock: JVM_RawMonitorCreate;
            $crate::exports::drop_lock: JVM_RawMonitorDestroy;
            $crate::exports::pthread_mutex_lock: JVM_RawMonitorEnter;
            $crate::exports::pthread_mutex_unlock: JVM_RawMonitorExit;
            $crate::exports::nano_time: JVM_NanoTime;
            $crate::exports::millisecond_time: JVM_CurrentTimeMillis;
            $crate::exports::processors: JVM_ActiveProcessorCount;
            $crate::exports::identity_hash: JVM_IHashCode;
            $crate::exports::management: JVM_GetManagement;
            $crate::exports::unsupported:
                JVM_AddModuleExports JVM_AddModuleExportsToAll JVM_AddModuleExportsToAllUnnamed
                JVM_AddReadsModule JVM_AreNestMates JVM_ArrayCopy JVM_AssertionStatusDirectives
                JVM_BeforeHalt JVM_CallStackWalk JVM_ConstantPoolGetClassAt
                JVM_ConstantPoolGetClassAtIfLoaded JVM_ConstantPoolGetClassRefIndexAt
                JVM_ConstantPoolGetDoubleAt JVM_ConstantPoolGetFieldAt
                JVM_ConstantPoolGetFieldAtIfLoaded JVM_ConstantPoolGetFloatAt
                JVM_ConstantPoolGetIntAt JVM_ConstantPoolGetLongAt
                JVM_ConstantPoolGetMemberRefInfoAt JVM_ConstantPoolGetMethodAt
                JVM_ConstantPoolGetMethodAtIfLoaded JVM_ConstantPoolGetNameAndTypeRefIndexAt
                JVM_ConstantPoolGetNameAndTypeRefInfoAt JVM_ConstantPoolGetSize
                JVM_ConstantPoolGetStringAt JVM_ConstantPoolGetTagAt JVM_ConstantPoolGetUTF8At
                JVM_CreateThreadSnapshot JVM_CurrentCarrierThread JVM_CurrentThread
                JVM_DefineArchivedModules JVM_DefineClassWithSource JVM_DefineModule
                JVM_DesiredAssertionStatus JVM_DumpClassListToFile JVM_DumpDynamicArchive
                JVM_DumpThreads JVM_EnsureMaterializedForStackWalk_func JVM_ExpandStackFrameInfo
                JVM_FillInStackTrace JVM_FindClassFromBootLoader JVM_FindClassFromCaller
                JVM_FindClassFromClass JVM_FindLoadedClass JVM_FindPrimitiveClass
                JVM_FindScopedValueBindings JVM_FindSignal JVM_FreeMemory JVM_GC JVM_GetAllThreads
                JVM_GetAndClearReferencePendingList JVM_GetArrayElement JVM_GetArrayLength
                JVM_GetCDSConfigStatus JVM_GetCPClassNameUTF JVM_GetCPFieldClassNameUTF
                JVM_GetCPFieldModifiers JVM_GetCPFieldSignatureUTF JVM_GetCPMethodClassNameUTF
                JVM_GetCPMethodModifiers JVM_GetCPMethodNameUTF JVM_GetCPMethodSignatureUTF
                JVM_GetCallerClass JVM_GetClassAccessFlags JVM_GetClassAnnotations
                JVM_GetClassCPEntriesCount JVM_GetClassCPTypes JVM_GetClassConstantPool
                JVM_GetClassContext JVM_GetClassDeclaredConstructors JVM_GetClassDeclaredFields
                JVM_GetClassDeclaredMethods JVM_GetClassFieldsCount JVM_GetClassFileVersion
                JVM_GetClassInterfaces JVM_GetClassMethodsCount JVM_GetClassModifiers
                JVM_GetClassNameUTF JVM_GetClassSignature JVM_GetClassSigners
                JVM_GetClassTypeAnnotations JVM_GetDeclaredClasses JVM_GetDeclaringClass
                JVM_GetEnclosingMethodInfo JVM_GetExtendedNPEMessage JVM_GetFieldIxModifiers
                JVM_GetFieldTypeAnnotations JVM_GetInheritedAccessControlContext
                JVM_GetMethodIxArgsSize JVM_GetMethodIxByteCode JVM_GetMethodIxByteCodeLength
                JVM_GetMethodIxExceptionIndexes JVM_GetMethodIxExceptionTableEntry
                JVM_GetMethodIxExceptionTableLength JVM_GetMethodIxExceptionsCount
                JVM_GetMethodIxLocalsCount JVM_GetMethodIxMaxStack JVM_GetMethodIxModifiers
                JVM_GetMethodIxNameUTF JVM_GetMethodIxSignatureUTF JVM_GetMethodParameters
                JVM_GetMethodTypeAnnotations JVM_GetNanoTimeAdjustment JVM_GetNestHost
                JVM_GetNestMembers JVM_GetNextThreadIdOffset JVM_GetPermittedSubclasses
                JVM_GetPrimitiveArrayElement JVM_GetProperties JVM_GetProtectionDomain
                JVM_GetRandomSeedForDumping JVM_GetRecordComponents JVM_GetSimpleBinaryName
                JVM_GetStackAccessControlContext JVM_GetStackTrace JVM_GetSystemPackage
                JVM_GetSystemPackages JVM_GetTemporaryDirectory JVM_GetVmArguments JVM_Halt
                JVM_HasReferencePendingList JVM_HoldsLock JVM_InitAgentProperties JVM_InitClassName
                JVM_InitStackTraceElement JVM_InitStackTraceElementArray JVM_InitializeFromArchive
                JVM_InternString JVM_Interrupt JVM_InvokeMethod JVM_IsArrayClass
                JVM_IsCDSDumpingEnabled JVM_IsConstructorIx JVM_IsContinuationsSupported
                JVM_IsDumpingClassList JVM_IsFinalizationEnabled JVM_IsForeignLinkerSupported
                JVM_IsHiddenClass JVM_IsInterface JVM_IsPreviewEnabled JVM_IsPrimitiveClass
                JVM_IsRecord JVM_IsSameClassPackage JVM_IsSharingEnabled JVM_IsVMGeneratedMethodIx
                JVM_LatestUserDefinedLoader JVM_LogLambdaFormInvoker JVM_LookupDefineClass
                JVM_LookupLambdaProxyClassFromArchive JVM_MaxMemory JVM_MaxObjectInspectionAge
                JVM_MoreStackWalk JVM_NeedsClassInitBarrierForCDS JVM_NewArray
                JVM_NewInstanceFromConstructor JVM_NewMultiArray JVM_PhantomReferenceRefersTo
                JVM_PrintWarningAtDynamicAgentLoad JVM_RaiseSignal JVM_ReferenceClear
                JVM_ReferenceRefersTo JVM_RegisterContinuationMethods
                JVM_RegisterLambdaProxyClassForArchiving JVM_RegisterSignal JVM_ReleaseUTF
                JVM_ReportFinalizationComplete JVM_ResumeThread JVM_ScopedValueCache
                JVM_SetArrayElement JVM_SetBootLoaderUnnamedModule JVM_SetClassSigners
                JVM_SetCurrentThread JVM_SetNativeThreadName JVM_SetPrimitiveArrayElement
                JVM_SetScopedValueCache JVM_SetStackWalkContinuation JVM_SetThreadPriority
                JVM_Sleep JVM_SleepNanos JVM_StartThread JVM_StopThread JVM_SupportsCX8
                JVM_SuspendThread JVM_TakeVirtualThreadListToUnblock JVM_TotalMemory
                JVM_VirtualThreadDisableSuspend JVM_VirtualThreadEnd JVM_VirtualThreadHideFrames
                JVM_VirtualThreadMount JVM_VirtualThreadPinnedEvent JVM_VirtualThreadStart
                JVM_VirtualThreadUnmount JVM_WaitForReferencePendingList JVM_Yield
                JVM_IsThreadAlive JVM_CountStackFrames;
        }
    };
}
