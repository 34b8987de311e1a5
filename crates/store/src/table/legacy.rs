//! Mends a leaf that version 0.1.0 could break when it erased a row.

use attestory_tree::Hash;

use super::row_patch::{RowPatch, Step};
use crate::columns::RowWriter;
use crate::{Kind, Result, Row, Rows, Table};

/// How many combinations of stubs are tried for one leaf.
const MAX_GUESSES: usize = 1000;

impl Table {
    /// The rows of a leaf whose patch edits a row that has since been erased from its base.
    ///
    /// The edited row can only be a stub now. `stubs_of` gives the stubs that an id has in other
    /// leaves, and the one that gives the leaf its hash is the right one.
    pub fn rows_over_erased_base(
        &self,
        hash: Hash,
        stubs_of: impl Fn(&str) -> Vec<String>,
    ) -> Result<Option<Rows>> {
        let bytes = self.objects.require(&Kind::Leaf.key(hash))?;
        let (Some(patch), mut bases) = (RowPatch::parse(&bytes), Rows::default()) else {
            return Ok(None);
        };
        for base in &patch.bases {
            bases.extend(self.leaf_by_hash(base)?.rows().iter());
        }
        let Some((rows, unknown)) = patch.keep_edited_stubs(&bases) else { return Ok(None) };
        let choices =
            Vec::from_iter(unknown.iter().filter_map(|&at| Some((at, stubs_of(rows.get(at)?.id)))));
        let count = choices.iter().fold(1_usize, |count, it| count.saturating_mul(it.1.len()));
        let guess = |mut number: usize| {
            let mut bodies = Vec::from_iter(rows.iter().map(|row| row.body));
            for (at, stubs) in &choices {
                bodies[*at] = &stubs[number % stubs.len()];
                number /= stubs.len();
            }
            Rows::from_iter(rows.iter().zip(bodies).map(|(row, body)| Row::new(row.id, body)))
        };
        Ok((0..count.min(MAX_GUESSES))
            .map(guess)
            .find(|rows| self.summarise(&RowWriter::of_rows(rows), &[]).child.hash == hash))
    }
}

impl RowPatch<'_> {
    /// Makes this patch keep each stub among its bases' rows that it would edit, and gives the
    /// positions of those stubs among the leaf's rows.
    fn keep_edited_stubs(&self, bases: &Rows) -> Option<(Rows, Vec<usize>)> {
        let (mut steps, mut text, mut kept) = (Vec::new(), String::new(), Vec::new());
        let (mut old, mut new, mut rest) = (0, 0, self.text);
        for &step in &self.steps {
            let (old_rows, new_rows, length) = match step {
                Step::Keep(count) => (count, count, 0),
                Step::Skip(count) => (count, 0, 0),
                Step::Insert { id, body } => (0, 1, id.checked_add(body)?),
                Step::Edit { length, .. } => (1, 1, length),
            };
            let own;
            (own, rest) = rest.split_at_checked(length as usize)?;
            if matches!(step, Step::Edit { .. }) && bases.get(old)?.is_stub() {
                steps.push(Step::Keep(1));
                kept.push(new);
            } else {
                steps.push(step);
                text.push_str(own);
            }
            (old, new) = (old + old_rows as usize, new + new_rows as usize);
        }
        let mut rows = bases.clone();
        RowPatch { bases: Vec::new(), steps, text: &text }.apply(&mut rows)?;
        Some((rows, kept))
    }
}
