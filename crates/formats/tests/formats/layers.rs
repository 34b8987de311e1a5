//! The opening of files stays below the reading of their rows.

use std::fs;
use std::path::Path;

fn code_in(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code_in(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn read_uses_input_and_input_does_not_use_read() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let [input, read] = ["input", "read"].map(|folder| code_in(&source.join(folder)));
    assert!(read.contains("crate::input::") && !input.contains("crate::read::"));
}
