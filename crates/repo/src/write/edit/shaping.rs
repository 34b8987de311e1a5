//! Forgetting rules by which a type's sources are read.

use attestory_formats::Rule;

use crate::model::Result;
use crate::read::DataSet;
use crate::write::draft::{Author, Edited, Then, edit_by_hand};
use crate::write::guard::forget_column;

pub(crate) fn forget_rules(
    data_set: &DataSet,
    slug: &str,
    rules: &[Rule],
    author: &Author,
) -> Result<Edited> {
    edit_by_hand(data_set, author, |draft| {
        let mut shaping = draft.rules.shaping(slug);
        shaping.retain(|rule| !rules.contains(rule));
        draft.rules.set_shaping(slug, shaping);
        for rule in rules {
            if let Rule::Ignore(name) = rule {
                forget_column(draft, slug, name);
            }
        }
        Then::commit(format!("Change how {slug} is read"))
    })
}
