//! Each program under `tests/programs/sl` gives its `.out` file in every configuration.

use std::path::{Path, PathBuf};

use lagotto::Source;
use lagotto_sl::SimpleLanguage;
use lagotto_tools::testing::check_everywhere;

fn programs(are_errors: bool) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/sl");
    let paths = folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.ends_with(".sl") && name.starts_with("error_") == are_errors
    };
    paths.filter(is_wanted).collect()
}

fn check(paths: Vec<PathBuf>) {
    assert!(!paths.is_empty());
    for path in paths {
        let expected = std::fs::read_to_string(path.with_extension("out")).unwrap();
        let compiled =
            check_everywhere(&SimpleLanguage, &Source::from_file(&path).unwrap(), &expected);
        let never_starts =
            expected.starts_with("Error(s) parsing") || expected.starts_with("No function main");
        assert!(compiled || never_starts, "no compiled code ran in {}", path.display());
    }
}

#[test]
fn programs_that_end_normally() {
    check(programs(false));
}

#[test]
fn programs_that_end_in_an_error() {
    check(programs(true));
}
