use std::path::PathBuf;

use attestory_repo::ErrorKind;
use attestory_tree::json::{Rules, parse};
use serde_json::{Value, json};

use crate::arguments::{CommitArgs, SourceArgs};
use crate::context::{Context, read_text};
use crate::failure::{Failure, Result};
use crate::render;

/// Show or set the metadata, which is public
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    #[command(flatten)]
    show: Show,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the metadata. This is the default
    Show(Show),

    /// Set one member
    Set {
        /// Such as name, readme or licence
        name: String,

        /// Its text
        #[arg(required_unless_present = "file", allow_hyphen_values = true)]
        value: Option<String>,

        /// Take the text from a file, or - for standard input
        #[arg(long, conflicts_with = "value")]
        file: Option<PathBuf>,

        /// Read the text as a JSON value
        #[arg(long)]
        parse: bool,

        #[command(flatten)]
        commit: CommitArgs,
    },

    /// Remove members
    Rm {
        /// Their names
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,

        #[command(flatten)]
        commit: CommitArgs,
    },
}

#[derive(clap::Args)]
struct Show {
    /// One member [default: all]
    name: Option<String>,

    /// The version to read
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    at: String,

    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    match args.action.unwrap_or(Action::Show(args.show)) {
        Action::Set { name, value, file, parse: is_json, commit } => {
            let text =
                file.map_or(Ok(value.unwrap_or_default()), |file| read_text(&file, 8 << 20))?;
            let value = if is_json {
                parse(&text, Rules::Data)
                    .map_err(|error| Failure::refusal(ErrorKind::Input, error))?
            } else {
                text.into()
            };
            set(context, &[(name, Some(value))], &commit)
        }
        Action::Rm { names, commit } => {
            set(context, &Vec::from_iter(names.into_iter().map(|name| (name, None))), &commit)
        }
        Action::Show(Show { name, at, source }) => {
            let (version, out) = (source.view(context)?.resolve(&at)?.version, &mut context.out);
            let all = json!(version.root().metadata.clone().unwrap_or_default());
            let member = |name: String| {
                all.get(&name).ok_or_else(|| {
                    Failure::refusal(
                        ErrorKind::NotFound,
                        format_args!("the metadata has no {name}"),
                    )
                })
            };
            match name.map_or(Ok(&all), member)? {
                value if out.json => out.data(value),
                Value::String(text) => out.data(text.strip_suffix('\n').unwrap_or(text)),
                value => out.data(format_args!("{value:#}")),
            }
        }
    }
}

fn set(context: &mut Context, members: &[(String, Option<Value>)], commit: &CommitArgs) -> Result {
    let edited = context.repo()?.set_metadata(members, &commit.author())?;
    render::edited(&mut context.out, &edited)
}
