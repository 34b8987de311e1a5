//! The edits that statements have made and no editor has taken yet, in a temporary database.

use attestory_repo::{RecordEdit, Result};
use rusqlite::{Connection, OptionalExtension};

use crate::spool::scratch_error;

pub(crate) struct Pending(Connection);

fn failed(error: rusqlite::Error) -> attestory_repo::Error {
    scratch_error(std::io::Error::other(error))
}

impl Pending {
    pub(super) fn new() -> Result<Self> {
        let connection = Connection::open("").map_err(failed)?;
        let setup = "PRAGMA journal_mode = OFF; BEGIN;
            CREATE TABLE edits(slug, id, data, private, former_id, PRIMARY KEY(slug, id)) WITHOUT ROWID";
        connection.execute_batch(setup).map_err(failed)?;
        Ok(Self(connection))
    }

    /// Whether an edit leaves a record under this id, if any is of it.
    pub(super) fn has_record(&self, slug: &str, id: &str) -> Result<Option<bool>> {
        let query =
            self.0.prepare_cached("SELECT data NOT NULL FROM edits WHERE slug = ? AND id = ?");
        query
            .and_then(|mut it| it.query_one((slug, id), |row| row.get(0)).optional())
            .map_err(failed)
    }

    /// A later edit of a record replaces an earlier one, but keeps what that said of its privacy.
    pub(super) fn put(&self, edit: &RecordEdit) -> Result<()> {
        let RecordEdit { slug, id, data, private, former_id } = edit;
        let put = self.0.prepare_cached(
            "INSERT INTO edits VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET data = ?3, private = coalesce(?4, private), former_id = ?5",
        );
        put.and_then(|mut it| it.execute((slug, id, data, private, former_id)))
            .map(drop)
            .map_err(failed)
    }

    pub(crate) fn give_to(
        self,
        apply: impl FnOnce(&mut dyn Iterator<Item = Result<RecordEdit>>) -> Result<()>,
    ) -> Result<()> {
        let mut query = self.0.prepare("SELECT * FROM edits").map_err(failed)?;
        let edits = query.query_map((), |row| {
            Ok(RecordEdit {
                slug: row.get(0)?,
                id: row.get(1)?,
                data: row.get(2)?,
                private: row.get(3)?,
                former_id: row.get(4)?,
            })
        });
        apply(&mut edits.map_err(failed)?.map(|edit| edit.map_err(failed)))
    }
}
