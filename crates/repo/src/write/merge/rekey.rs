//! Gives records the ids of another key, so that sides with different keys can be compared.

use attestory_formats::{Key, ReadOptions};
use attestory_store::Edits;
use attestory_tree::json::{Parser, Rules};
use attestory_tree::{Tree, record};

use crate::model::{Access, Result, RowKey, Trees};
use crate::table::{KEPT_OUT, Records, RowSource, Sorter, Unsorted};
use crate::write::draft::Draft;
use crate::write::guard::Intake;

/// Gives `None` if a record lacks the key, or shares it with another. Withheld records are left out.
pub(super) fn under_key(draft: &Draft, records: &Records, key: &Key) -> Result<Option<Records>> {
    let (version, intake, key) =
        (draft.base.version.clone(), Intake::new(draft, |_| RowKey(key.clone()))?, key.clone());
    let batches = records.scan(None, move |records, loaded| {
        let (mut batch, mut parser) = (Unsorted::default(), Parser::default());
        for (row, access) in loaded.records() {
            let Some(data) = version.data(records.table(), row)? else { continue };
            let id = match key {
                Key::Given => Some(row.id.into()),
                _ => parser.parse(&data, Rules::Stored).ok().and_then(|json| key.id_of(json)?.ok()),
            };
            let Some(id) = id.filter(|id| record::check_id(id).is_ok()) else {
                return Ok(None);
            };
            let stub = intake.stub(records.slug(), &id, &data)?;
            if stub.as_deref() == Some(KEPT_OUT) {
                continue;
            }
            let source = RowSource::new(0, 0, Some(access == Access::Private));
            batch.push(&id, stub.as_deref().unwrap_or(&data).into(), source);
        }
        Ok(Some(batch.sort()))
    });
    let mut read = ReadOptions::default();
    read.scratch.clone_from(&draft.view.folder);
    let (slug, mut sorter) = (records.slug(), Sorter::new(read));
    for batch in batches {
        let Some(batch) = batch? else { return Ok(None) };
        sorter.push(slug.into(), batch)?;
    }

    let empty = records.table().within(&draft.view.objects).at(Tree::EMPTY);
    let (mut public, mut private) = (empty.writer(&draft.staging)?, empty.writer(&draft.staging)?);
    let mut last_id = String::new();
    for rows in sorter.take(slug)? {
        let (rows, [mut of_public, mut of_private]) = (rows?, <[Edits; 2]>::default());
        for (id, body, source) in rows.iter() {
            if id == last_id {
                return Ok(None);
            }
            id.clone_into(&mut last_id);
            if source.private() == Some(true) { &mut of_private } else { &mut of_public }
                .push(id, body);
        }
        public.apply_all(of_public)?;
        private.apply_all(of_private)?;
    }

    Records::new(
        &draft.view.objects,
        slug,
        Trees { public: public.finish()?, private: private.finish()?, remembered: Tree::EMPTY },
    )
    .map(Some)
}
