//! `docs/commands.md` is the commands' own help, so it cannot go stale.

use std::fs;

use crate::shell::Shell;

fn section(shell: &Shell, command: &str, page: &mut String) {
    let help = shell.ok(&format!("{command} --help"));
    let own =
        help.split("\nGlobal options:").next().filter(|_| !command.is_empty()).unwrap_or(&help);
    let lines: Vec<_> = own.trim_end().lines().map(str::trim_end).collect();
    *page += &format!("\n## attestory{command}\n\n```text\n{}\n```\n", lines.join("\n"));
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    for name in listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
    {
        section(shell, &format!("{command} {name}"), page);
    }
}

#[test]
fn the_command_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
    let mut page = "# Commands\n\nGenerated from `--help` by `UPDATE_DOCS=1 cargo test -p attestory reference`.\n".to_owned();
    section(&Shell::new(), "", &mut page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run this test with UPDATE_DOCS=1");
}
