//! All of Attestory's markup and styles, for a site and for the server.
//!
//! Each page takes plain data and gives HTML, in which users' text stays text. Nothing here reads a
//! data set. The crate serves Attestory's other crates, and is no part of the stable interface.

mod about;
mod citation;
mod edits;
mod frame;
mod grid;
mod markdown;
mod overview;
mod server;
mod site;
mod text;

pub use about::About;
pub use citation::Citation;
pub use edits::{Edit, ShownChange};
pub use frame::head;
pub use grid::{Grid, Row};
pub use overview::Notice;
pub use overview::{
    Column, Download, Figures, OverviewPage, ReleaseSummary, TypeSummary, has_first_row,
};
pub use server::{
    ChangesPage, CollectionsPage, Frame, Jump, Links, ListedCollection, Note, RecordEvent,
    RecordPage, RecordsPage, Standing,
};
pub use site::{OWN_MARK, PAGE_DURING_ERASURE, SitePage, explorer_file, explorer_files};
pub use text::{clipped, counted, file_size, grouped, url_part, url_path};
