//! Checks the test vectors in a folder through the libraries' public interfaces.
//!
//! Files are known by their names. Any other data file, and any section of a file that no check
//! reads, counts as a failure, so nothing is skipped silently.

mod dag;
mod merkle;
mod notes;
mod records;
mod report;
mod tiles;
mod trees;
mod underlay;
mod vector;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use report::{Outcome, Report};

type Check = fn(&mut Report, &str) -> Outcome;

/// By how the file's name starts.
const CHECKS: [(&str, Check); 10] = [
    ("underlay-v2", underlay::check),
    ("record-lines", records::check_lines),
    ("schema-cases", records::check_schemas),
    ("hhs-dag", dag::check),
    ("merkle-inclusion", merkle::check_inclusion),
    ("merkle-consistency", merkle::check_consistency),
    ("merkle-roots", merkle::check_roots),
    ("notes", notes::check_notes),
    ("witness-exchanges", notes::check_witness),
    ("tessera-log", tiles::check),
];

fn main() -> ExitCode {
    let [folder] = &env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        eprintln!("usage: conformance DIR");
        return ExitCode::from(2);
    };
    let mut files = Vec::new();
    if let Err(error) = find_files(Path::new(folder), &mut files) {
        eprintln!("{}: {error}", folder.display());
        return ExitCode::from(2);
    }
    files.sort();

    let mut report = Report::default();
    for path in files {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_data = name.ends_with(".json") || name.ends_with(".jsonl");
        if !is_data {
            println!("{}: not a file of vectors", path.display());
            continue;
        }
        report.file(&path, |report| {
            let known = CHECKS.iter().find(|(start, _)| name.starts_with(start));
            let known = known.or_else(|| CHECKS.iter().find(|(part, _)| name.contains(part)));
            known.ok_or("no check is known for a file of this name")?.1(
                report,
                &fs::read_to_string(&path)?,
            )
        });
    }
    report.finish()
}

fn find_files(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { find_files(&path, files)? } else { files.push(path) }
    }
    Ok(())
}
