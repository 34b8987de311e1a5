//! The library's advice, in the command's own flags and subcommands.

use attestory_repo::advice::{Setting, Step, Wording};

pub(crate) struct CommandLine;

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

    fn step(&self, Step { operation, arguments, .. }: &Step) -> String {
        let command = match *operation {
            "abort_merge" => "merge --abort",
            "add_files" => "file add",
            "add_remote" => "remote add",
            "branches" => "branch",
            "create_branch" => "switch -c",
            "files" => "file ls",
            "graph" => "log --graph",
            "make_private" => "access private",
            "make_public" => "access public",
            "remove_remote" => "remote rm",
            "repair" => "fsck --repair",
            "repair_remote" => "push --repair",
            "repair_site" => "publish --repair",
            "secret_key" => "key --secret",
            "withhold_file" => "withhold --file",
            operation => operation,
        };
        let arguments =
            String::from_iter(arguments.iter().map(|it| format!(" {}", self.value(it))));
        format!("`attestory {command}{arguments}`")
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
