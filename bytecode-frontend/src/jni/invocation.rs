//! The `JavaVM` that native code sees, through which threads of its own become Java threads.

use std::sync::LazyLock;

use super::handles::Handle;
use super::{Env, FAILED, OK, Text, env, serve_or};
use crate::threads::JavaThread;
use crate::vm::vm;

const DETACHED: i32 = -2;
const WRONG_VERSION: i32 = -3;

#[repr(C)]
struct Attachment {
    version: i32,
    name: Text,
    group: Handle,
}

/// Gives the `JavaVM *`.
pub(super) extern "C" fn java_vm(_: Env, result: &mut usize) -> i32 {
    static TABLE: LazyLock<[usize; 8]> = LazyLock::new(|| {
        let reserved = std::ptr::null();
        let attach = [attach::<false> as *const (), attach::<true> as _];
        [
            reserved,
            reserved,
            reserved,
            destroy as _,
            attach[0],
            detach as _,
            get_env as _,
            attach[1],
        ]
        .map(|it| it as usize)
    });
    static JAVA_VM: LazyLock<&[usize; 8]> = LazyLock::new(|| &TABLE);
    *result = std::ptr::from_ref::<&[usize; 8]>(&JAVA_VM) as usize;
    OK
}

/// The launcher owns the VM.
extern "C" fn destroy() -> i32 {
    FAILED
}

extern "C" fn attach<const IS_DAEMON: bool>(
    _: usize,
    result: &mut Env,
    how: Option<&Attachment>,
) -> i32 {
    *result = env();
    if JavaThread::try_current().is_some() {
        return OK;
    }
    serve_or(FAILED, || {
        JavaThread::attach();
        let group =
            how.and_then(|it| it.group.get().non_null()).unwrap_or_else(crate::launch::main_group);
        let name = how.and_then(|it| it.name.get()).unwrap_or("Native thread".into());
        JavaThread::introduce(group, &name, IS_DAEMON).map(|()| OK)
    })
}

extern "C" fn detach() -> i32 {
    if let Some(thread) = JavaThread::try_current() {
        serve_or(FAILED, || thread.run(|| Ok(())).map(|_| OK));
        JavaThread::detach();
    }
    OK
}

extern "C" fn get_env(_: usize, result: &mut usize, version: i32) -> i32 {
    let status = match JavaThread::try_current() {
        None => DETACHED,
        Some(_) if !is_supported(version) => WRONG_VERSION,
        Some(_) => OK,
    };
    *result = if status == OK { env().0 } else { 0 };
    status
}

pub extern "C" fn is_supported(version: i32) -> bool {
    (0x1_0001..=vm().jdk().release.jni_version()).contains(&version)
}

pub extern "C" fn created_vms(buffer: &mut usize, room: i32, count: Option<&mut i32>) -> i32 {
    count.into_iter().for_each(|it| *it = 1);
    if room > 0 { java_vm(env(), buffer) } else { OK }
}
