use attestory_formats::Wanted;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::import::SpellingArgs;
use crate::arguments::CommitArgs;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render;

/// Rename or drop columns, or change their types
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Give columns new names, which diff, history and merge follow
    ///
    /// A source can go on using the old name. A column's first name stays in the type's schema.
    Rename {
        /// The type
        #[arg(value_name = "TYPE")]
        slug: String,

        /// Each column's name and then its new one. `a b b a` swaps two
        #[arg(required = true, value_name = "OLD NEW")]
        names: Vec<String>,

        #[command(flatten)]
        commit: CommitArgs,
    },

    /// Give a column another type
    ///
    /// Its cells are read again, as those of a file would be, and a mark such as NA becomes no value. If any
    /// would lose something, nothing changes. Where a key's ids change, the commit links the old to the new.
    Type {
        /// The type
        #[arg(value_name = "TYPE")]
        slug: String,

        /// The column
        #[arg(value_name = "COL")]
        name: String,

        /// What it is to have
        #[arg(value_name = "TO", value_parser = PossibleValuesParser::new(Wanted::NAMES).try_map(|it| it.parse::<Wanted>()))]
        wanted: Wanted,

        #[command(flatten)]
        spelling: SpellingArgs,

        #[command(flatten)]
        commit: CommitArgs,
    },

    /// Remove columns from every record, and leave them out of later imports
    ///
    /// Earlier versions keep them.
    Drop {
        /// The type
        #[arg(value_name = "TYPE")]
        slug: String,

        /// The columns
        #[arg(required = true, value_name = "COL")]
        names: Vec<String>,

        #[command(flatten)]
        commit: CommitArgs,
    },
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let repo = context.repo()?;
    let edited = match args.action {
        Action::Rename { slug, names, commit } => {
            let (pairs, []) = names.as_chunks::<2>() else {
                return Err(Failure::usage("each column needs its name and then its new one"));
            };
            repo.rename_columns(
                &slug,
                &Vec::from_iter(pairs.iter().cloned().map(Into::into)),
                &commit.author(),
            )?
        }
        Action::Type { slug, name, wanted, spelling, commit } => {
            repo.set_column_type(&slug, &name, wanted, &spelling.into_options(), &commit.author())?
        }
        Action::Drop { slug, names, commit } => {
            repo.drop_columns(&slug, &names, &commit.author())?
        }
    };
    render::edited(&mut context.out, &edited)
}
