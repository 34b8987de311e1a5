//! The library's advice, in Python's own arguments and methods.

use attestory_cli::CommandLine;
use attestory_formats::advice::{Setting, Step, Wording};
use serde_json::json;

pub(crate) struct InPython;

impl Wording for InPython {
    fn setting(&self, setting @ Setting { name, value, .. }: &Setting) -> String {
        let pair = value.as_deref().and_then(|it| it.split_once('='));
        match (*name, value) {
            ("slug", None) => "type=".into(),
            ("directory", _) => "open(PATH)".into(),
            ("signer", _) => "signing_key=".into(),
            ("key", Some(key)) if key == "KEY" => "key=KEY".into(),
            ("null", Some(text)) if pair.is_none() => format!("null={}", json!([text])),
            ("key" | "text" | "retype" | "ignore", Some(names)) if pair.is_none() => {
                format!("{name}={}", json!(Vec::from_iter(names.split(','))))
            }
            ("footer" | "header_row", Some(number)) if number.parse::<u64>().is_ok() => {
                format!("{name}={number}")
            }
            ("rename", Some(_)) => {
                format!("rename={}", pair.into_iter().collect::<serde_json::Value>())
            }
            (
                "depth" | "key" | "text" | "retype" | "rename" | "via" | "branch" | "types"
                | "policy",
                None,
            ) => format!("{name}="),
            (
                "private_column" | "branch" | "at" | "new_rows" | "hidden" | "decimal" | "dates"
                | "total" | "via",
                Some(value),
            ) => {
                format!("{name}={}", json!(value))
            }
            (
                "drafts" | "each" | "force" | "keyless" | "no_release" | "patch" | "private"
                | "offline" | "without_rules" | "public" | "public_columns" | "skip_checks"
                | "update",
                _,
            ) => {
                format!("{name}=True")
            }
            _ => format!("the command's {}", CommandLine.setting(setting)),
        }
    }

    fn step(&self, step @ Step { operation, arguments, settings, .. }: &Step) -> String {
        let method = match *operation {
            "branches" if arguments.is_empty() => "branches",
            "branches" | "create_branch" => "branch",
            "commits" => "log",
            "import" => "commit",
            "abort_merge" | "add_check" | "checks" | "conflicts" | "init" | "merge" | "publish"
            | "pull" | "push" | "resolve" | "switch" | "withhold" => operation,
            "set_column_type" => operation,
            "set_access" => return "`set_access()`".into(),
            _ => return CommandLine.step(step),
        };
        let words = Vec::from_iter(
            arguments
                .iter()
                .map(|it| self.value(it))
                .chain(settings.iter().map(|it| self.setting(it))),
        );
        if words.iter().any(|it| it.starts_with("the command's")) {
            return CommandLine.step(step);
        }
        format!("`{method}({})`", words.join(", "))
    }

    fn value(&self, value: &str) -> String {
        json!(value).to_string()
    }
}
