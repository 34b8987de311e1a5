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

/// The word that follows each `prefix` outside comments, which is empty if there is none.
fn words_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines.flat_map(move |line| line.split(prefix).skip(1)).map(first_word)
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or("")
}

/// The types that get methods of their own, and not a trait's.
fn extended_types(code: &str) -> impl Iterator<Item = &str> {
    let heads = code.lines().filter(|line| line.starts_with("impl") && !line.contains(" for "));
    heads.map(|head| match head.strip_prefix("impl ") {
        Some(rest) => first_word(rest),
        None => first_word(head.split_once("> ").map_or("", |(_, rest)| rest)),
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
            let name = path.display();
            // A list after `crate::` gives an empty word, so each import must name its layer.
            for used in words_after(code, "crate::") {
                assert!(LAYERS[..=position].contains(&used), "{name} uses crate::{used}");
            }
            let way_out =
                if *path == source.join(layer).join("mod.rs") { "super::" } else { "super::super" };
            assert!(!code.contains(way_out), "{name} reaches out of its layer by super");
            for extended in extended_types(code).filter(|_| *layer != "front") {
                assert!(types.contains(&extended), "{name} extends {extended}");
            }
        }
    }
}
