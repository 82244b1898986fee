//! Each program under `tests/programs/lua` prints what it prints on `lua5.4`, in every
//! configuration.

use std::path::{Path, PathBuf};

use lagotto::Source;
use lagotto_lua::Lua;
use lagotto_tools::testing::check_everywhere;

use crate::reference_output;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/lua")
}

fn check(name: &str) {
    let path = folder().join(name).with_extension("lua");
    let source = Source::from_file(&path).unwrap();
    assert!(check_everywhere(&Lua, &source, &reference_output(&path)), "no compiled code ran");
}

/// One test for each program, so that they run in parallel and fail separately.
macro_rules! programs {
    ($($name:ident)*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            fn $name() {
                check(stringify!($name));
            }
        )*
    };
}

programs! {
    arithmetic classes close closures collection coroutines debugging errors globals loops
    metamethods order strings tables tail_calls varargs
}

#[test]
fn every_program_has_a_test() {
    for entry in folder().read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert!(NAMES.contains(&name), "{name} is missing from the list of programs");
    }
}
