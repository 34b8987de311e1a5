//! The library's advice, in the command's own flags and subcommands.

use attestory_formats::advice::{Setting, Step, Wording};

/// Words advice as the command does.
pub struct CommandLine;

impl Wording for CommandLine {
    fn setting(&self, Setting { name, value, .. }: &Setting) -> String {
        let flag = match *name {
            "directory" => "-C".into(),
            "make_home" => "--home".into(),
            "signer" => crate::context::SIGNING_KEY.into(),
            "slug" | "types" => "--type".into(),
            "source" => "--from".into(),
            name => format!("--{}", name.replace('_', "-")),
        };
        value.iter().fold(flag, |flag, value| format!("{flag} {}", self.value(value)))
    }

    fn step(&self, Step { operation, arguments, settings, .. }: &Step) -> String {
        let command = match *operation {
            "abort_merge" => "merge --abort",
            "add_check" => "check add",
            "forget_site" => "trust forget",
            "add_files" => "file add",
            "add_remote" => "remote add",
            "branches" => "branch",
            "checks" => "check ls",
            "commits" => "log",
            "create_branch" => "switch -c",
            "files" => "file ls",
            "keygen" => "tlog keygen",
            "name_recovery_key" => "key recovery",
            "rotate_key" => "key rotate",
            "remove_records" => "rm",
            "remove_remote" => "remote rm",
            "repair" => "fsck --repair",
            "set_access" => "access",
            "set_column_type" => "column type",
            "infer_schema" => "schema infer",
            "signer" => "key --secret",
            operation => operation,
        };
        let words = arguments
            .iter()
            .map(|it| self.value(it))
            .chain(settings.iter().map(|it| self.setting(it)));
        format!("`attestory {}`", words.fold(command.to_owned(), |line, word| line + " " + &word))
    }

    /// A value is quoted unless every shell takes it as it is.
    fn value(&self, value: &str) -> String {
        let is_plain = |c: char| c.is_alphanumeric() || "._-,/:~".contains(c);
        if value.starts_with(|c| c != '~') && value.chars().all(is_plain) {
            value.into()
        } else {
            format!("'{}'", value.replace('\'', r"'\''"))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use attestory_formats::advice::{setting, step};
    use clap::{Command, CommandFactory};

    use super::*;

    fn code_in(path: &Path) -> String {
        match fs::read_dir(path) {
            Ok(entries) => entries.map(|entry| code_in(&entry.unwrap().path())).collect(),
            Err(_) => fs::read_to_string(path).unwrap(),
        }
    }

    fn has_flag(command: &Command, flag: &str) -> bool {
        let is_it = |it: &clap::Arg| {
            it.get_long() == flag.strip_prefix("--") && flag.starts_with("--")
                || it.get_short().is_some_and(|short| flag == format!("-{short}"))
        };
        command.get_arguments().any(is_it) || command.get_subcommands().any(|it| has_flag(it, flag))
    }

    /// The names are text, so the compiler cannot tell that one has no words here.
    #[test]
    fn every_setting_and_operation_that_the_library_names_is_a_flag_or_a_command() {
        let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let code = ["repo/src", "formats/src"].map(|it| code_in(&crates.join(it))).concat();
        let code: &str = code.leak();
        let names = |call| {
            Vec::from_iter(code.split(call).skip(1).filter_map(|rest| rest.split('"').next()))
        };
        let (cli, settings, operations) =
            (crate::Cli::command(), names("setting(\""), names("step(\""));
        assert!(settings.len() > 40 && operations.len() > 20);
        for flag in settings.into_iter().map(|name| CommandLine.setting(&setting(name))) {
            assert!(flag == crate::context::SIGNING_KEY || has_flag(&cli, &flag), "{flag}");
        }
        for line in operations.into_iter().map(|name| CommandLine.step(&step(name))) {
            line.trim_matches('`').split(' ').skip(1).fold(&cli, |command, word| {
                let found =
                    command.find_subcommand(word).or(has_flag(command, word).then_some(command));
                found.unwrap_or_else(|| panic!("{line}"))
            });
        }
    }
}
