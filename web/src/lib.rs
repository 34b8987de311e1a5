//! The browser's code, as the two scripts that a site has.
//!
//! The source is plain JavaScript modules, which the tests import as they are. A site gets them end
//! to end, because a visit then costs two requests and `verify.html` can hold them. So no two modules
//! of one script may declare the same name. The crate is no part of the stable interface.

use std::sync::LazyLock;

/// Each module comes after those that it imports.
macro_rules! modules {
    ($($folder:literal: $($name:literal)+;)+) => {
        [$($(include_str!(concat!("../", $folder, "/", $name, ".js")),)+)+]
    };
}

/// The script that runs in the page.
pub static PAGE_SCRIPT: LazyLock<String> = LazyLock::new(|| {
    join(&modules! {
        "reader": "problem" "dates";
        "explorer": "address" "dom" "grid" "edits" "place" "frame" "paging" "changes" "record" "verdict"
            "checker" "client" "front" "releases" "controls" "table" "memory" "visit" "main";
    })
});

/// The script that reads and checks a site, in a worker.
pub static WORKER_SCRIPT: LazyLock<String> = LazyLock::new(|| {
    join(&modules! {
        "reader": "problem" "bytes" "note" "keys" "json" "cache" "merkle" "tiles" "log" "nodes" "spans"
            "store" "proof" "description" "table" "diff" "fields" "history" "audit" "host"
            "lists" "numbers" "cells" "columns" "patches" "chains" "objects" "pack" "version" "dates"
            "site";
        "worker": "context" "marks" "query" "scan" "changes" "records" "releases" "selection"
            "saving" "session" "tables" "jobs" "main";
    })
});

/// The modules in one block, where a name that is declared twice is a syntax error.
fn join(modules: &[&str]) -> String {
    let mut script = String::from("// Written by Attestory.\n\"use strict\";\n{\n");
    for module in modules {
        let (code, mut is_in_import) = (without_types(module), false);
        for line in code.lines().map(str::trim) {
            if is_in_import || line.starts_with("import ") {
                is_in_import = !line.ends_with(';');
            } else if !line.is_empty() && !line.starts_with("//") {
                script.extend([line.trim_start_matches("export "), "\n"]);
            }
        }
    }
    script + "}\n"
}

/// A module without its JSDoc comments.
fn without_types(module: &str) -> String {
    let mut parts = module.split("/**");
    let first = parts.next();
    first.into_iter().chain(parts.filter_map(|part| Some(part.split_once("*/")?.1))).collect()
}
