use std::collections::BTreeSet;

use attestory_formats::Rule;
use attestory_formats::advice::{Setting, Wording};
use attestory_repo::{ErrorKind, internal};
use serde_json::json;

use crate::arguments::CommitArgs;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render;
use crate::wording::CommandLine;

/// Show the flags that a type remembers for reading its sources, or forget some
///
/// `import` remembers --rows, --ignore, --null, --rename, --columns, --no-header, --footer, --total,
/// --quote, --hidden, --unpivot, --keep, --via and a range in --header-row. They travel with push and clone, and never reach a site.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The type [default: all that remember any]
    #[arg(value_name = "TYPE")]
    slug: Option<String>,

    /// Forget a flag, such as footer, or one of its values, such as ignore=notes. It can be repeated
    #[arg(long, value_name = "FLAG[=VALUE]", requires = "slug")]
    forget: Vec<String>,

    #[command(flatten)]
    commit: CommitArgs,
}

fn flag(setting: &Setting) -> String {
    setting.name.replace('_', "-")
}

fn is_named(rule: &Rule, text: &str) -> bool {
    let (name, value) =
        text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
    let is_its_value =
        |value| rule.setting().value.as_deref() == Some(value) || rule.column() == Some(value);
    flag(&rule.setting()) == name && value.is_none_or(is_its_value)
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out) = (context.repo()?, &mut context.out);
    let view = repo.view()?;
    let head = view.head()?;
    let shaping_of = |slug: &str| head.shaping(slug).with(&internal::ignored_columns(&view, slug));
    if let Some(slug) = args.slug.as_ref().filter(|slug| shaping_of(slug).is_empty()) {
        head.version.type_info(slug)?;
    }
    if let Some(slug) = args.slug.as_ref().filter(|_| !args.forget.is_empty()) {
        let shaping = shaping_of(slug);
        if let Some(text) =
            args.forget.iter().find(|text| !shaping.rules().any(|rule| is_named(rule, text)))
        {
            let failure = Failure::refusal(
                ErrorKind::NotFound,
                format_args!("{slug} does not remember {text}"),
            );
            return Err(failure.hint("without --forget, this lists what it does"));
        }
        let named =
            shaping.rules().filter(|rule| args.forget.iter().any(|text| is_named(rule, text)));
        return render::edited(
            out,
            &repo.forget_rules(slug, &Vec::from_iter(named.cloned()), &args.commit.author())?,
        );
    }
    let types = head.version.types().into_iter().map(|it| it.slug);
    let slugs = BTreeSet::from_iter(types.chain(head.shapings().map(|(slug, _)| slug.into())));
    for slug in slugs.iter().filter(|slug| args.slug.as_ref().is_none_or(|only| only == *slug)) {
        for setting in shaping_of(slug).rules().map(Rule::setting) {
            let value = json!({"type": slug, "flag": flag(&setting), "value": setting.value});
            out.result(value, format_args!("{slug}  {}", CommandLine.setting(&setting)))?;
        }
    }
    Ok(())
}
