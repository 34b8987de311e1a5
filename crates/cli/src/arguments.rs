//! Arguments that several commands share.

use std::path::{Path, PathBuf};

use attestory_repo::{Access, AsOf, Author, Error, ErrorKind, SiteMemory, Version, View};
use attestory_tlog::{Policy, Signer, Verifier};
use attestory_tree::{Hash, Schema};

use attestory_server::Root;

use crate::context::{Context, read_text};
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub(crate) struct CommitArgs {
    /// The commit's message
    #[arg(short, long, value_name = "MSG")]
    message: Option<String>,

    /// The commit's author [default: your name on this machine]
    #[arg(long, value_name = "NAME", env = "ATTESTORY_AUTHOR", hide_env_values = true)]
    author: Option<String>,

    /// When the data was true: a day such as 2020-03-14, or an RFC 3339 time [default: now]
    #[arg(long, value_name = "WHEN")]
    date: Option<AsOf>,
}

impl CommitArgs {
    pub(crate) fn author(&self) -> Author {
        let mut author = self.author.as_deref().map_or_else(default_author, Author::named);
        (author.message, author.as_of) = (self.message.clone(), self.date.clone());
        author
    }
}

/// The author of a commit that a command makes by itself.
pub(crate) fn default_author() -> Author {
    let names =
        [std::env::var("ATTESTORY_AUTHOR").ok(), whoami::realname().ok(), whoami::username().ok()];
    Author::named(
        &names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or("unknown".into()),
    )
}

/// One of a version's two sets.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Set {
    Public,
    Private,
}

impl From<Set> for Access {
    fn from(set: Set) -> Self {
        if let Set::Public = set { Self::Public } else { Self::Private }
    }
}

#[derive(clap::Args)]
pub(crate) struct NewRowsArgs {
    /// Where new rows go that could be private or withheld records under other ids. It holds for this call
    #[arg(long, value_name = "SET")]
    new_rows: Option<Set>,
}

impl NewRowsArgs {
    pub(crate) fn answered_by(&self, mut author: Author) -> Author {
        author.new_rows = self.new_rows.map(Access::from);
        author
    }
}

#[derive(clap::Args)]
pub(crate) struct CsvArgs {
    /// In CSV, put no apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    exact: bool,
    /// In CSV, put one there, as is the default
    #[arg(long, conflicts_with = "exact")]
    escape_formulas: bool,
}

impl CsvArgs {
    pub(crate) fn escapes_formulas(&self) -> bool {
        self.escape_formulas || !self.exact
    }
}

#[derive(clap::Args)]
pub(crate) struct TrustArgs {
    /// The publisher's verifier key, as `attestory key` prints it
    #[arg(long, value_name = "VKEY")]
    key: Option<String>,

    /// A tlog-policy file: the logs to trust, and the witnesses that must have cosigned
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl TrustArgs {
    /// It names no log if none was given.
    pub(crate) fn policy(&self) -> Result<Policy> {
        let policy = self
            .policy
            .as_deref()
            .map(read_policy)
            .transpose()?
            .map(|(_, policy)| policy)
            .unwrap_or_default();
        Ok(self
            .key
            .as_deref()
            .map(parse_key)
            .transpose()?
            .into_iter()
            .fold(policy, Policy::for_log))
    }

    /// The key, and the policy's text.
    pub(crate) fn parts(&self) -> Result<(Option<Verifier>, Option<String>)> {
        let policy = self.policy.as_deref().map(read_policy).transpose()?;
        Ok((self.key.as_deref().map(parse_key).transpose()?, policy.map(|(text, _)| text)))
    }

    pub(crate) fn required_policy(&self) -> Result<Policy> {
        let policy = self.policy()?;
        if policy.logs().is_empty() {
            let hint =
                "give the publisher's key with --key VKEY, or a --policy FILE with a `log` line";
            return Err(Failure::usage("there is no key to check against").hint(hint));
        }
        Ok(policy)
    }
}

#[derive(clap::Args)]
pub(crate) struct SourceArgs {
    /// Read this site's releases instead of a data set, checking all against its checkpoint
    #[arg(long, value_name = "SITE")]
    pub(crate) from: Option<String>,

    #[command(flatten)]
    pub(crate) trust: TrustArgs,
}

impl SourceArgs {
    /// The site, if one was named.
    pub(crate) fn site(&self, context: &mut Context) -> Result<Option<View>> {
        let policy = self.trust.policy()?;
        let Some(site) = &self.from else {
            let is_asked = self.trust.key.is_some() || self.trust.policy.is_some();
            return if is_asked {
                Err(Failure::usage("--key and --policy go with --from"))
            } else {
                Ok(None)
            };
        };
        let (view, notes) = SiteMemory::of_user().open(&site.parse()?, &policy)?;
        if policy.logs().is_empty() {
            context.out.note(format_args!(
                "without --key, this trusts the key that the site first gave: {}",
                view.key()
            ));
        }
        notes.iter().for_each(|note| context.out.note(note));
        Ok(Some(view.with_progress(context.out.bar.clone())))
    }

    pub(crate) fn view(&self, context: &mut Context) -> Result<View> {
        self.site(context)?.map_or_else(|| Ok(context.repo()?.view()?), Ok)
    }
}

#[derive(clap::Args)]
pub(crate) struct RootArgs {
    /// The folder or s3:// address of the collections
    #[arg(
        long,
        global = true,
        value_name = "ROOT",
        env = "ATTESTORY_ROOT",
        hide_env_values = true
    )]
    root: Option<String>,
}

impl RootArgs {
    pub(crate) fn open(&self) -> Result<Root> {
        open_root(
            self.root
                .as_deref()
                .ok_or_else(|| Failure::usage("say where the collections are, with --root ROOT"))?,
        )
    }
}

/// Splits an argument at its first `=`.
pub(crate) fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it has no = in it")
}

pub(crate) fn open_root(text: &str) -> Result<Root> {
    Ok(Root::open(&text.parse()?)?)
}

pub(crate) fn parse_key(text: &str) -> Result<Verifier> {
    text.trim()
        .parse()
        .map_err(|error| Failure::usage(error).hint("a verifier key is one line: name+id+key"))
}

/// The key on a file's first line, where `tlog keygen` prints it.
pub(crate) fn read_signer(path: &Path) -> Result<Signer> {
    let signer = read_text(path, 1 << 16)?.split_whitespace().next().unwrap_or("").parse();
    signer.map_err(|error| Failure::usage(format_args!("{}: {error}", path.display())))
}

/// A policy's text, and what it says.
pub(crate) fn read_policy(path: &Path) -> Result<(String, Policy)> {
    // The format has LF alone, but an editor on Windows does not ask.
    let text = read_text(path, 1 << 20)?.replace("\r\n", "\n");
    let policy = text
        .parse()
        .map_err(|error| Failure::usage(format_args!("{}: {error}", path.display())))?;
    Ok((text, policy))
}

pub(crate) fn read_schema(path: &Path) -> Result<Schema> {
    let text = read_text(path, 16 << 20)?;
    Schema::parse(&text).map_err(|error| {
        let offset = if let attestory_tree::schema::SchemaError::Input(input) = &error {
            input.offset
        } else {
            None
        };
        let line = offset.map_or(String::new(), |at| {
            format!(", line {}", 1 + text.bytes().take(at).filter(|&it| it == b'\n').count())
        });
        Failure::refusal(
            ErrorKind::Input,
            format_args!("{}{line}: {}", path.display(), Error::from(error)),
        )
    })
}

/// A file's hash, with or without `sha256:`. The start of one is looked up in `version`.
pub(crate) fn file_hash(version: &Version, text: &str) -> Result<Hash> {
    let prefix = text.strip_prefix("sha256:").unwrap_or(text).to_ascii_lowercase();
    if let Ok(hash) = prefix.parse() {
        return Ok(hash);
    }
    let mut files = version
        .files()?
        .into_iter()
        .filter(|file| prefix.len() >= 4 && file.hash.to_string().starts_with(&prefix));
    match (files.next(), files.next()) {
        (Some(only), None) => Ok(only.hash),
        (None, _) => Err(Error::NoFile(text.into()).into()),
        _ => Err(Failure::refusal(
            ErrorKind::Call,
            format_args!("{text} is the start of more than one file's hash"),
        )
        .hint("type more of it")),
    }
}

/// A list of ids can be empty by accident, as an unset variable is, so it never means a whole type.
pub(crate) fn require_ids_or_all(ids: &[String], all: bool) -> Result {
    if ids.is_empty() && !all {
        return Err(Failure::usage("no ids were given, so nothing was changed")
            .hint("name the records, or add --all for the whole type"));
    }
    Ok(())
}
