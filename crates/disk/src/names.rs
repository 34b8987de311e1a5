//! Names that some file systems cannot keep apart from others, or cannot have at all.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::parent;

/// Whether Windows refuses the name, changes it, or takes it for a device.
pub fn is_reserved_on_windows(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str())
        || port.is_some_and(|it| it.chars().count() == 1 && "123456789¹²³".contains(it))
        || name.contains(|c: char| c.is_ascii_control() || r#"<>:"\|?*"#.contains(c))
        || name.ends_with([' ', '.'])
}

/// Refuses a path where a write would reach something other than a file of just that name.
pub fn check_name(path: &Path) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let refuse = |problem: String| Err(io::Error::new(ErrorKind::InvalidFilename, problem));
    if cfg!(windows) && is_reserved_on_windows(&name) {
        return refuse("Windows allows no file of this name".into());
    }
    // A disk that ignores case has the file under both spellings. No other disk's folder is listed.
    let spellings = [name.to_ascii_lowercase(), name.to_ascii_uppercase()];
    if !spellings.iter().all(|spelling| path.with_file_name(spelling).exists()) {
        return Ok(());
    }
    let names =
        fs::read_dir(parent(path))?.flatten().map(|it| it.file_name().display().to_string());
    let alike = Vec::from_iter(names.filter(|it| it.to_lowercase() == name.to_lowercase()));
    match &alike[..] {
        [other] if *other != name => {
            refuse(format!("this disk ignores case, and has {other} already"))
        }
        _ => Ok(()),
    }
}
