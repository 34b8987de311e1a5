//! All of Attestory's markup and styles, for a site and for the server.
//!
//! Each page takes plain data and gives HTML, in which users' text stays text. Nothing here reads a
//! data set. The crate serves Attestory's other crates, and is no part of the stable interface.

mod cells;
mod changes;
mod chart;
mod collections;
mod frame;
mod links;
mod markdown;
mod overview;
mod record;
mod records;
mod text;

pub use cells::{FieldEdit, Fields};
pub use changes::{ChangedRow, ChangedTable, ChangesPage, Note};
pub use collections::{CollectionsPage, ListedCollection};
pub use frame::{Frame, head};
pub use links::Links;
pub use overview::{OverviewPage, ReleaseSummary, TypeSummary};
pub use record::{RecordEvent, RecordPage, Standing};
pub use records::{Jump, RecordsPage, Row};
pub use text::{grouped, url_part};
