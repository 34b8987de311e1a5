//! Works out how one input's rows are laid out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use attestory_tree::record::check_type;

use super::objects::has_envelopes;
use super::targets::{Kinds, Targets};
use super::unpivot::{LongTable, Unpivot};
use crate::advice::setting;
use crate::advise;
use crate::error::no_rows;
use crate::error::quoted;
use crate::input::{ArrayPart, Document, Framing, Header, UNNAMED_INDEX};
use crate::key::is_inside;
use crate::options::plain_name;
use crate::{
    Description, Error, Fault, Format, Hidden, Input, Place, ReadOptions, Result, Rule, Shaping,
};

const ENVELOPE: [&str; 3] = ["id", "type", "data"];

#[derive(Clone)]
pub(super) enum Layout {
    /// With the names of the header, spelled as the type has them.
    Table(Arc<Header>),
    Objects,
    RecordLines,
}

#[derive(Clone)]
pub(super) struct Source {
    pub(super) input: Input,
    /// The type of its rows. Record lines name their own, and need have none.
    pub(super) slug: Option<String>,
    pub(super) layout: Layout,
    pub(super) framing: Framing,
    /// The columns of a typed source, as the type has them.
    pub(super) columns: Vec<String>,
    /// The type's names for the columns that differ only in letter case or spacing.
    pub(super) respelled: BTreeMap<String, String>,
    /// Whether its rows are GeoJSON features.
    pub(super) has_features: bool,
    /// The coordinate system that its GeoJSON names.
    pub(super) crs: Option<serde_json::Value>,
    /// The columns that are read, if it is a typed source.
    #[cfg(feature = "parquet")]
    pub(super) typed: Vec<super::typed::TypedColumn>,
    /// Where in its document the rows were found, if no rule said.
    pub(super) found_rule: Option<Rule>,
    pub(super) unpivot: Option<Unpivot>,
    /// If it is a table of text that is unpivoted, what it becomes.
    pub(super) long: Option<Arc<LongTable>>,
    /// If it is a typed source that is unpivoted, the columns that it had.
    pub(super) wide_columns: Vec<String>,
}

impl Source {
    pub(super) fn new(
        input: Input,
        known: Option<&Description>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let shaping = options.shaping_of(input.slug(options).as_deref());
        let place = Place::new(&input.name, 0);
        let Some(unpivot) =
            Unpivot::of(&shaping, known, options).map_err(|it| it.at(place.clone()))?
        else {
            return Self::laid_out(input, known, options);
        };
        let wide_columns = input.columns.clone();
        #[cfg(feature = "parquet")]
        let input = if wide_columns.is_empty() {
            input
        } else {
            unpivot.typed(&input).map_err(|it| it.at(place.clone()))?
        };
        let source = Self::laid_out(input, known, options)?;
        let long =
            source.header().map(|it| unpivot.table(it)).transpose().map_err(|it| it.at(place))?;
        Ok(Self { long: long.flatten(), unpivot: Some(unpivot), wide_columns, ..source })
    }

    /// The source as it stands, before any unpivoting.
    pub(super) fn laid_out(
        input: Input,
        known: Option<&Description>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let slug = input.slug(options);
        let shaping = options.shaping_of(slug.as_deref());
        let (columns, respelled) = Default::default();
        let mut source = Self {
            input,
            slug,
            layout: Layout::Objects,
            framing: Framing::Lines,
            columns,
            respelled,
            has_features: false,
            crs: None,
            #[cfg(feature = "parquet")]
            typed: Vec::new(),
            found_rule: None,
            unpivot: None,
            long: None,
            wide_columns: Vec::new(),
        };
        if source.input.is_given() {
            source.layout = Layout::RecordLines;
        } else if let Some(header) = source.input.header.clone() {
            (source.framing, source.layout) = (header.framing(), Layout::Table(header));
        } else if source.input.is_table {
            source.find_header(known, &shaping, options)?;
        } else if source.input.columns.is_empty() {
            source.find_rows(known, &shaping, options)?;
        } else {
            source.take_columns(known, &shaping)?;
        }
        source.check_rules_apply(&options.shaping)?;
        if let Layout::RecordLines = source.layout {
            source.slug.clone_from(&options.slug);
            return Ok(source);
        }
        let remedy = || advise!("name the records' type with {}", setting("slug"));
        let checked = match &source.slug {
            Some(slug) => check_type(slug).map_err(Fault::from),
            None => Err(Fault::new("bad_type", "it has no name to give the type")),
        };
        checked.map_err(|fault| source.refusal(fault.remedy(remedy())))?;
        Ok(source)
    }

    fn refusal(&self, fault: Fault) -> Error {
        fault.at(Place::new(&self.input.name, 0)).into()
    }

    pub(super) fn header(&self) -> Option<&Header> {
        if let Layout::Table(header) = &self.layout { Some(header) } else { None }
    }

    /// The kinds that its values must be brought into. A typed source writes most in those already.
    pub(super) fn kinds_to_take(&self, targets: Option<&Targets>) -> Kinds {
        let mut kinds = targets.map(|it| it.kinds.clone()).unwrap_or_default();
        let listed = HashSet::<&String>::from_iter(&self.columns);
        kinds.retain(|name, _| self.input.columns.is_empty() || listed.contains(name));
        #[cfg(feature = "parquet")]
        for column in &self.typed {
            if kinds.get(&column.name).is_some_and(|it| it.stored() == column.kind.stored()) {
                kinds.remove(&column.name);
            }
        }
        kinds
    }

    fn find_header(
        &mut self,
        known: Option<&Description>,
        shaping: &Shaping,
        options: &ReadOptions,
    ) -> Result<()> {
        let columns = known.iter().flat_map(|known| known.shape.columns());
        let shaped = shaping.rules().filter_map(Rule::column).filter(|_| known.is_some());
        let names = columns.chain(shaped).map(plain_name).collect();
        if shaping.hidden() == Some(Hidden::Skip) {
            self.input.skip_hidden();
        }
        let mut header = Header::find(&self.input, &names, shaping, options)?
            .ok_or_else(|| self.refusal(no_rows()))?;
        if shaping.hidden().is_none() {
            self.check_nothing_is_hidden(&header)?;
        }
        self.input.notes.extend(header.note.take());
        self.respell(&mut header.names, known);
        (self.framing, self.layout) = (header.framing(), Layout::Table(header.into()));
        Ok(())
    }

    /// People hide what is not for others to see, but a filter hides rows too.
    fn check_nothing_is_hidden(&self, header: &Header) -> Result<()> {
        let Some(hidden) = &self.input.hidden else { return Ok(()) };
        let columns = hidden.columns.iter().filter_map(|&at| header.names.get(at as usize));
        let columns = columns
            .filter(|name| !name.is_empty())
            .map(|name| format!("the column {}", quoted(name)));
        let mut parts =
            Vec::from_iter(columns.chain(hidden.rows.iter().map(|at| format!("row {}", at + 1))));
        let more = parts.split_off(parts.len().min(5)).len();
        parts.extend((more > 0).then(|| format!("{more} more")));
        if parts.is_empty() {
            return Ok(());
        }
        let fault = Fault::new("hidden", format!("the sheet hides {}", parts.join(", ")));
        Err(self.refusal(fault.remedy(advise!(
            "leave out what is hidden with {}, or import it with {}",
            setting("hidden").of("skip"),
            setting("hidden").of("keep")
        ))))
    }

    fn take_columns(&mut self, known: Option<&Description>, shaping: &Shaping) -> Result<()> {
        let mut columns = Vec::from_iter(
            self.input.columns.iter().filter_map(|it| shaping.name_for(it)).map(String::from),
        );
        let is_index = |name: &String| name.starts_with(UNNAMED_INDEX);
        // A type that lacks such a column has been made without it.
        columns.retain(|name| {
            !is_index(name) || known.is_none_or(|it| it.is_new || it.shape.has(name))
        });
        if let Some(index) =
            columns.iter().find(|name| is_index(name) && known.is_none_or(|it| !it.shape.has(name)))
        {
            let fault = Fault::new(
                "header",
                "this is a pandas index with no name, which may or may not be data",
            );
            let (ignore, rename) =
                (setting("ignore").of(index), setting("rename").of(format_args!("{index}=NAME")));
            return Err(self.refusal(fault.in_column(index).remedy(advise!(
                "leave it out with {}, or keep it with {}",
                ignore,
                rename
            ))));
        }
        self.respell(&mut columns, known);
        self.columns = columns;
        Ok(())
    }

    /// Gives the names the letter case and spacing that the type has them in.
    fn respell(&mut self, names: &mut [String], known: Option<&Description>) {
        let Some(known) = known else { return };
        let typed: HashSet<_> = names.iter().cloned().collect();
        let mut unmatched = HashMap::<String, Vec<&str>>::new();
        for column in known.shape.columns().filter(|column| !typed.contains(*column)) {
            unmatched.entry(plain_name(column)).or_default().push(column);
        }
        for name in
            names.iter_mut().filter(|name| !name.is_empty() && known.shape.field(name).is_none())
        {
            if let Some([column]) = unmatched.remove(&plain_name(name)).as_deref() {
                self.respelled.insert(std::mem::replace(name, (*column).into()), (*column).into());
            }
        }
        let pairs = Vec::from_iter(
            self.respelled
                .iter()
                .take(5)
                .map(|(own, known)| format!("{} for {}", quoted(own), quoted(known))),
        );
        let more = if self.respelled.len() > pairs.len() { ", and others likewise" } else { "" };
        let note = (!pairs.is_empty())
            .then(|| format!("{}: took the column {}{more}", self.input.name, pairs.join(", ")));
        self.input.notes.extend(note.map(Into::into));
    }

    /// JSON is an array, lines of rows or of records, or a document around an array.
    fn find_rows(
        &mut self,
        known: Option<&Description>,
        shaping: &Shaping,
        options: &ReadOptions,
    ) -> Result<()> {
        if self.input.is_array()? || self.unwrap_document(known, shaping, options)? {
            self.framing = Framing::Array(ArrayPart::Start);
        }
        let has_envelope_columns =
            known.is_some_and(|it| ENVELOPE.iter().all(|name| it.shape.field(name).is_some()));
        let has_key = options.key.is_some()
            || self.slug.as_ref().is_some_and(|it| options.keys.contains_key(it));
        if self.input.format == Some(Format::Records)
            || !has_key && !has_envelope_columns && has_envelopes(&self.input, self.framing)?
        {
            self.layout = Layout::RecordLines;
        }
        Ok(())
    }

    /// If the input is a document around its rows, leaves only those to be read.
    fn unwrap_document(
        &mut self,
        known: Option<&Description>,
        shaping: &Shaping,
        options: &ReadOptions,
    ) -> Result<bool> {
        let (wanted, is_asked) =
            (shaping.rows_path(), options.shaping.rows_path().is_some() && !self.input.is_portion);
        let is_lines =
            matches!(self.input.format, Some(Format::Ndjson | Format::Records)) && !is_asked;
        let document = if is_lines { None } else { Document::scan(&self.input, wanted)? };
        let Some(document) = document else {
            let fault =
                Fault::new("rows", "it is not one JSON object, so no path leads to its rows");
            return if is_asked { Err(self.refusal(fault)) } else { Ok(false) };
        };
        if !is_asked && is_one_row(&document, known, options) {
            let note = document.paths().next().filter(|_| known.is_none()).map(|path| {
                advise!(
                    "{}: read it as one row; if its rows are those in {}, add {}",
                    &*self.input.name,
                    quoted(path),
                    setting("rows").of(path)
                )
            });
            self.input.notes.extend(note);
            return Ok(false);
        }
        let Some(array) = document.rows(wanted).map_err(|fault| self.refusal(fault))? else {
            return Ok(false);
        };
        if wanted.is_none() {
            let (name, path) = (&self.input.name, quoted(&array.path));
            let fact = format!("{name}: read the rows in {path}, and nothing around them");
            self.input.notes.push(match document.is_one_line && known.is_none() {
                true => {
                    advise!("{}; if it is one row, add {}", fact, setting("format").of("ndjson"))
                }
                false => fact.into(),
            });
            self.found_rule = Some(Rule::Rows(array.path.clone()));
        }
        self.has_features = array.path.rsplit('.').next() == Some("features");
        self.crs = document.crs();
        self.input.narrow_to(&array)?;
        Ok(true)
    }

    /// A rule that was asked for must not go unused. Among many tables, it may be for the others.
    fn check_rules_apply(&self, asked: &Shaping) -> Result<()> {
        let applies = |rule: &&Rule| match (rule, &self.layout) {
            (Rule::Rows(_), layout) => {
                !matches!(layout, Layout::Table(_)) && self.columns.is_empty()
            }
            (
                Rule::Ignore(_)
                | Rule::Null { .. }
                | Rule::Rename { .. }
                | Rule::Unpivot { .. }
                | Rule::Keep(_),
                layout,
            ) => !matches!(layout, Layout::RecordLines),
            (_, layout) => matches!(layout, Layout::Table(_)),
        };
        let is_shared = self.input.is_one_of_many && !matches!(self.layout, Layout::RecordLines);
        match asked.rules().find(|rule| !applies(rule) && !is_shared) {
            Some(rule) => Err(self.refusal(
                Fault::new("format", "a rule was given that is not for this kind of file")
                    .remedy(advise!("leave out {}", rule.setting())),
            )),
            None => Ok(()),
        }
    }
}

/// One line of JSON can also be a file of one row, which it is if it has the type's key or columns.
fn is_one_row(document: &Document, known: Option<&Description>, options: &ReadOptions) -> bool {
    let has = |name: &str| document.names.iter().any(|own| plain_name(own) == plain_name(name));
    let key = options.key.as_ref().or(known.map(|known| &known.key));
    let has_key = key.map_or(has("id"), |key| {
        !key.columns().is_empty()
            && key
                .columns()
                .iter()
                .all(|it| has(it) || document.names.iter().any(|own| is_inside(it, own)))
    });
    let is_column = |path: &str| {
        known.is_some_and(|it| it.shape.field(path.split('.').next().unwrap_or(path)).is_some())
    };
    let has_rows_of_its_own = known.is_some()
        && document.paths().any(|path| !is_column(path))
        && document.names.iter().filter(|it| is_column(it)).count() < 2;
    document.is_one_line
        && (ENVELOPE.iter().all(|name| has(name))
            || has_key && !has_rows_of_its_own
            || document.paths().any(is_column))
}
