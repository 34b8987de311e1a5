//! The names of the places to pull from and push to.

use std::collections::BTreeMap;

use crate::model::{DEFAULT_REMOTE, Error, Refs, Result, check_name};
use crate::read::{DataSet, Location};
use crate::write::update_refs;

/// What stands for the last place without a name that was pulled from.
const UNNAMED_REMOTE: &str = "pulled";

/// What the branches that come from a place are known under.
pub(super) fn remote_name(refs: &Refs, location: &Location) -> String {
    refs.name_of(&location.remembered()).unwrap_or(UNNAMED_REMOTE.into())
}

pub(crate) fn remotes(data_set: &DataSet) -> Result<BTreeMap<String, Location>> {
    data_set
        .snapshot()?
        .refs()
        .remotes
        .iter()
        .map(|(name, place)| Ok((name.clone(), place.parse()?)))
        .collect()
}

pub(crate) fn add_remote(data_set: &DataSet, name: &str, location: &Location) -> Result<()> {
    check_name(name)?;
    if name.contains('/') || name == UNNAMED_REMOTE {
        return Err(Error::BadArgument(format!(
            "a remote's name has no / in it, and is not {UNNAMED_REMOTE}"
        )));
    }
    update_refs(data_set, |refs| match refs.remotes.insert(name.into(), location.remembered()) {
        Some(_) => Err(Error::RemoteExists(name.into())),
        None => Ok(()),
    })
}

/// `name` can also be the address of a remote that has no name, or of a copy of the site.
pub(crate) fn remove_remote(data_set: &DataSet, name: &str) -> Result<()> {
    let shown = name.parse::<Location>().map(|it| it.to_string()).ok();
    let is_it = |place: &String| {
        shown.is_some() && place.parse::<Location>().map(|it| it.to_string()).ok() == shown
    };
    update_refs(data_set, |refs| {
        let unknown = Error::NoRemote {
            name: Some(name.into()),
            known: refs.remotes.keys().cloned().collect(),
        };
        let named = refs.remotes.iter().find(|(known, place)| *known == name || is_it(place));
        let place = match named.map(|(name, place)| (name.clone(), place.clone())) {
            Some((name, place)) => {
                refs.set_remote_branches(&name, &BTreeMap::new());
                refs.remotes.remove(&name);
                place
            }
            None => refs
                .copies
                .iter()
                .chain(&refs.pushed_to)
                .find(|it| is_it(it))
                .cloned()
                .ok_or(unknown)?,
        };
        refs.forgotten.extend(refs.copies.take(&place));
        refs.pushed_to.remove(&place);
        refs.unerased.remove(&place);
        Ok(())
    })
}

pub(crate) fn find_remote(data_set: &DataSet, text: Option<&str>) -> Result<Location> {
    let remotes = data_set.snapshot()?.refs().remotes.clone();
    let only = remotes.values().next().filter(|_| remotes.len() == 1 && text.is_none());
    // A misspelt name must not become a new folder of private data.
    let place = text.filter(|it| {
        it.contains(std::path::is_separator)
            || it.contains(':')
            || std::path::Path::new(it).exists()
    });
    let found = remotes.get(text.unwrap_or(DEFAULT_REMOTE)).or(only).map(String::as_str).or(place);
    found
        .ok_or_else(|| Error::NoRemote {
            name: text.map(String::from),
            known: remotes.keys().cloned().collect(),
        })?
        .parse()
}
