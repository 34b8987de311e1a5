use std::path::PathBuf;

use serde_json::Value;

use crate::arguments::{CommitArgs, SourceArgs, read_schema};
use crate::context::Context;
use crate::failure::Result;
use crate::render;

/// Show or set a type's JSON Schema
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
    /// Print a schema. This is the default
    Show(Show),

    /// Enforce a schema from now on. Every record must pass it
    Set {
        /// The type, which is made if there is none
        #[arg(value_name = "TYPE")]
        slug: String,

        /// A draft-07 JSON Schema, or - for standard input
        file: PathBuf,

        #[command(flatten)]
        commit: CommitArgs,
    },

    /// Let a schema follow the data again
    Infer {
        /// The type
        #[arg(value_name = "TYPE")]
        slug: String,

        /// Let the public schema name columns that only private records have
        #[arg(long)]
        public_columns: bool,

        #[command(flatten)]
        commit: CommitArgs,
    },
}

#[derive(clap::Args)]
struct Show {
    /// The type [default: every type, by name]
    #[arg(value_name = "TYPE")]
    slug: Option<String>,

    /// The version to read
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    at: String,

    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    match args.action.unwrap_or(Action::Show(args.show)) {
        Action::Set { slug, file, commit } => {
            let edited =
                context.repo()?.set_schema(&slug, &read_schema(&file)?, &commit.author())?;
            render::edited(&mut context.out, &edited)
        }
        Action::Infer { slug, public_columns, commit } => {
            let edited = context.repo()?.infer_schema(&slug, public_columns, &commit.author())?;
            render::edited(&mut context.out, &edited)
        }
        Action::Show(Show { slug, at, source }) => {
            let (view, out) = (source.view(context)?, &mut context.out);
            let version = render::revision(out, &view, &at, slug.as_deref())?.version;
            let named = version
                .types()
                .into_iter()
                .map(|info| Ok((info.slug.clone(), version.schema(&info.slug)?)));
            let value = slug.map_or_else(
                || named.collect::<Result<Value>>(),
                |slug| Ok(version.schema(&slug)?),
            )?;
            if out.json { out.data(value) } else { out.data(format_args!("{value:#}")) }
        }
    }
}
