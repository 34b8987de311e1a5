//! Checks a record that the user supplies to settle a conflict.

use attestory_tree::json::{Parser, Rules, canonical};

use super::conflict::{Choice, Scope};
use crate::model::{Error, Result};
use crate::table::Matcher;
use crate::write::draft::Draft;

/// A supplied record must be within the input rules, keep the columns' types, and have the id that its key gives.
pub(super) fn check_choice(draft: &Draft, scope: &Scope, choice: &Choice) -> Result<()> {
    let (slug, id, data) = match (scope, choice) {
        (_, Choice::Ours | Choice::Theirs) | (Scope::Record(..), Choice::Remove) => {
            return Ok(());
        }
        (Scope::Record(slug, id), Choice::Record { data, .. }) => (slug, id, canonical(data)),
        _ => return Err(Error::BadArgument(format!("only a side can be chosen for {scope}"))),
    };
    let refused =
        |problem: String| Error::BadRecord { slug: slug.clone(), id: id.clone(), problem };
    // The choices are stored as they are given until the merge is done.
    if draft.view.withholdings.get()?.stub_for(slug, attestory_store::Row::new(id, &data)).is_some()
    {
        return Err(refused("that version of it is withheld".into()));
    }
    let mut parser = Parser::default();
    let json =
        parser.parse(&data, Rules::StoredData).map_err(|error| refused(error.to_string()))?;
    if attestory_tree::record::canonical(id, slug, &data).len()
        > attestory_tree::record::MAX_RECORD_BYTES
    {
        return Err(refused("it is over 8 MiB".into()));
    }
    let key = draft.base.key(slug)?.unwrap_or_default();
    if !Matcher::closed(&*draft.view.withholdings.get()?, slug, &key)
        .of_row(id, Some(&data))
        .is_empty()
    {
        return Err(refused("its id is withheld".into()));
    }
    let (mut keyed, mut misfits) = (Vec::new(), Vec::new());
    for version in draft
        .other_side
        .iter()
        .chain([&draft.base.version])
        .filter(|it| it.find_type(slug).is_some())
    {
        let description = version.description(slug)?;
        keyed.extend(description.key.id_of(json).map(Result::ok));
        misfits.push(description.type_change(json));
    }
    if let Some(problem) =
        misfits.into_iter().collect::<Option<Vec<_>>>().and_then(|mut all| all.pop())
    {
        return Err(refused(problem));
    }
    if keyed.is_empty() || keyed.contains(&Some(id.clone())) {
        Ok(())
    } else {
        Err(refused("its key gives another id, or none".into()))
    }
}
