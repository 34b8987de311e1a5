mod grid;
mod lines;
mod prompt;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use attestory_formats::{Format, write_parquet};
use attestory_repo::{Cancel, Error, Repo, View};
use attestory_sql::{
    ArrowResults, ExecuteOptions, MAX_SCRIPT_BYTES, NoUnmarkedPrivate, Parameters, Ran, Results,
    Value,
};

use self::grid::Grid;
use self::lines::{Csv, Ndjson};
use crate::arguments::{CommitArgs, CsvArgs, NewRowsArgs, SourceArgs, name_and_value};
use crate::context::{Context, read_text};
use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::render;

/// Query any version with SQLite's SQL, or edit the head with it
///
/// Each type is a table, whose column _id has the records' ids. "TYPE@REV" is the type at a version,
/// "TYPE@A..B" has what changed, "TYPE@*" has every change, and _log has the commits. The INSERT,
/// UPDATE and DELETE statements of one call make one commit.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The statements [default: standard input, or on a terminal a prompt]
    #[arg(value_name = "QUERY")]
    query: Option<String>,

    /// Read the statements from a file
    #[arg(long, value_name = "FILE", conflicts_with = "query")]
    file: Option<PathBuf>,

    /// The value of :NAME. It is a number if it is written as one, and otherwise text. It can be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = name_and_value)]
    parameters: Vec<(String, String)>,

    /// The version of each table whose name has no @ [default: HEAD]
    #[arg(long, value_name = "REV")]
    at: Option<String>,

    /// Leave out what is private
    #[arg(long)]
    public: bool,
    /// Let a result for programs have private records, though it does not read their column _private
    #[arg(long, conflicts_with = "public")]
    private: bool,

    /// The format [default: table, unless FILE ends in .csv, .ndjson or .parquet]
    #[arg(long, value_name = "FORMAT")]
    format: Option<ResultFormat>,

    #[command(flatten)]
    csv: CsvArgs,

    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Show the diff of an edit, and commit nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    new_rows: NewRowsArgs,
    #[command(flatten)]
    commit: CommitArgs,

    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ResultFormat {
    /// Aligned columns, for people
    Table,
    /// With a header
    Csv,
    /// An object a line, as with --json
    Ndjson,
    /// Typed columns
    Parquet,
}

/// What the statements run on.
enum Target {
    Site(Box<View>),
    DataSet(Box<Repo>),
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let target = match args.source.site(context)? {
        Some(view) => Target::Site(view.into()),
        None => Target::DataSet(context.repo()?.into()),
    };
    let sql = match (args.query.as_deref(), &args.file) {
        (_, Some(file)) => read_text(file, MAX_SCRIPT_BYTES as u64)?,
        (None, _) if std::io::stdin().is_terminal() && args.output.is_none() => {
            return prompt::run(&args, &target, &mut context.out);
        }
        (None | Some("-"), _) => read_text(Path::new("-"), MAX_SCRIPT_BYTES as u64)?,
        (Some(query), _) => query.into(),
    };
    args.run_text(&sql, &target, &Cancel::default(), &mut context.out)
}

impl Target {
    fn view(&self, args: &Args) -> Result<View, Error> {
        let view = match self {
            Self::Site(view) => View::clone(view),
            Self::DataSet(repo) => repo.view()?,
        };
        Ok(if args.public { view.public_only() } else { view })
    }
}

impl Args {
    fn format(&self, out: &Output) -> Result<ResultFormat> {
        let name = self.output.as_ref().map(|path| path.to_string_lossy());
        // Aligned columns are text for people, which can go in a file of any name.
        if !matches!(self.format, Some(ResultFormat::Table)) {
            let is_parquet = self.format.map(|it| matches!(it, ResultFormat::Parquet));
            Failure::check_ending(self.output.as_deref(), is_parquet)?;
        }
        let implied = name.and_then(|name| match Format::of_name(&name)? {
            Format::Csv => Some(ResultFormat::Csv),
            Format::Ndjson => Some(ResultFormat::Ndjson),
            Format::Parquet => Some(ResultFormat::Parquet),
            _ => None,
        });
        let default = if out.json { ResultFormat::Ndjson } else { ResultFormat::Table };
        match (self.format.or(implied), &self.output) {
            (None, Some(_)) if !out.json => {
                Err(Failure::usage("the file's name does not give a format").hint("add --format"))
            }
            (Some(format), None) if out.json && format != ResultFormat::Ndjson => {
                Err(Failure::usage("with --json, standard output has JSON alone")
                    .hint("add -o FILE, or leave out --json"))
            }
            (Some(ResultFormat::Parquet), None) if std::io::stdout().is_terminal() => {
                Err(Failure::usage("Parquet is not text").hint("add -o FILE"))
            }
            (format, _) => Ok(format.unwrap_or(default)),
        }
    }

    /// A number that would print differently stays text, so `007` and `1.10` still match a code. A
    /// column of numbers takes such a text by its value.
    fn parameters(&self) -> Parameters {
        let mut parameters = Parameters::default();
        for (name, text) in &self.parameters {
            let real = || text.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Real);
            let number = text.parse().ok().map(Value::Integer).or_else(real);
            let is_plain = |it: &Value<'_>| it.to_string() == *text;
            parameters.set(name, number.filter(is_plain).unwrap_or(Value::Text(text)));
        }
        parameters
    }

    fn run_text(&self, sql: &str, target: &Target, cancel: &Cancel, out: &mut Output) -> Result {
        let run_as_it_is = |results: &mut dyn Results| match target {
            Target::DataSet(repo) if self.at.is_none() && !self.public => {
                let (repo, mut options) =
                    (repo.clone().with_cancel(cancel), ExecuteOptions::default());
                (options.dry_run, options.parameters) = (self.dry_run, self.parameters());
                attestory_sql::execute(
                    &repo,
                    sql,
                    &options,
                    &self.new_rows.answered_by(self.commit.author()),
                    results,
                )
            }
            _ => {
                let view = target.view(self)?.with_cancel(cancel);
                let at = self.at.as_deref().unwrap_or("HEAD");
                attestory_sql::query_with(&view, at, sql, &self.parameters(), results)
            }
        };
        let (format, has_private) = (self.format(out)?, target.view(self)?.may_have_private());
        let is_for_people = format == ResultFormat::Table && self.output.is_none();
        let run = |results: &mut dyn Results| match self.private || is_for_people {
            true => run_as_it_is(results),
            false => run_as_it_is(&mut NoUnmarkedPrivate(results)),
        };
        let width =
            terminal_size::terminal_size_of(std::io::stdout()).filter(|_| self.output.is_none());
        let ran = out.stream(self.output.as_deref(), has_private, |file| match format {
            ResultFormat::Table => Ok(run(&mut Grid::new(file, width.map(|(it, _)| it.0.into())))?),
            ResultFormat::Ndjson => Ok(run(&mut Ndjson::new(file))?),
            ResultFormat::Csv => Ok(run(&mut Csv::new(file, self.csv.escapes_formulas()))?),
            ResultFormat::Parquet => {
                let mut table = ArrowResults::default();
                let ran = run(&mut table)?;
                write_parquet(&table.schema(), table.batches(), file, Error::Output)?;
                Ok(ran)
            }
        })?;

        // A line for people would spoil the data on standard output.
        let has_data = out.has_written && format != ResultFormat::Table && !out.json;
        match &ran.edited {
            Some(edited) if has_data => {
                self.dry_run.then(|| out.note("this was a dry run, so nothing was committed"));
                ran.notes.iter().chain(&edited.notes).for_each(|note| out.note(note));
                edited.commit.iter().for_each(|it| {
                    out.note(format_args!("committed {it:.12} on {}", edited.branch))
                });
                Ok(())
            }
            _ => report(out, &ran, self.dry_run),
        }
    }
}

pub(super) fn report(out: &mut Output, ran: &Ran, is_dry_run: bool) -> Result {
    ran.notes.iter().for_each(|note| out.note(note));
    match &ran.edited {
        Some(edited) if is_dry_run => render::dry_run(out, edited),
        Some(edited) => render::edited(out, edited),
        None => Ok(()),
    }
}
