//! The library's layers stay in order.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [&str; 8] =
    ["model", "table", "read", "write", "publish", "sync", "maintain", "front"];

fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![(path.into(), fs::read_to_string(path).unwrap())],
    }
}

/// The words that follow `prefix` in code. Each name in a `{…}` list counts.
fn words_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines.flat_map(move |line| line.split(prefix).skip(1)).flat_map(|rest| {
        let count = if rest.starts_with('{') { usize::MAX } else { 1 };
        rest.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|it| !it.is_empty())
            .take(count)
    })
}

#[test]
fn each_layer_uses_only_those_before_it_and_adds_no_methods_to_their_types() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(
        fs::read_dir(&source).unwrap().count(),
        LAYERS.len() + 1,
        "only lib.rs is in no layer"
    );
    for (position, layer) in LAYERS.iter().enumerate() {
        let files = sources(&source.join(layer));
        let types = files
            .iter()
            .flat_map(|(_, code)| words_after(code, "struct ").chain(words_after(code, "enum ")));
        let types = Vec::from_iter(types);
        for (path, code) in &files {
            for used in words_after(code, "crate::") {
                assert!(
                    LAYERS[..=position].contains(&used),
                    "{} uses crate::{used}",
                    path.display()
                );
            }
            assert!(!code.contains("super::super"), "{} reaches out of its folder", path.display());
            let blocks =
                code.lines().filter(|line| line.starts_with("impl ") && !line.contains(" for "));
            for name in blocks.flat_map(|line| words_after(line, "impl ")) {
                assert!(
                    types.contains(&name) || *layer == "front",
                    "{} extends {name}",
                    path.display()
                );
            }
        }
    }
}
