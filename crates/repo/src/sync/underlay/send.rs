//! A version as Underlay's objects.

use std::collections::HashSet;
use std::io::{self, Write};

use attestory_store::{Row, Rows, Table, pipeline};
use attestory_tree::json::canonical;
use attestory_tree::{Cursor, Hash, Subtree, Tree, record};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Object, pointer};
use crate::model::{Access, Error, Result};
use crate::read::Version;

/// A larger record is an object of its own, so that every body fits in memory.
const MAX_LINE_BYTES: u64 = 16 << 10;

/// Takes each object, and whether it is an interior node.
pub(super) type Emit<'a> = dyn FnMut(Object, Hash, Vec<u8>, bool) -> Result<()> + 'a;

fn gzip(text: &str) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
    encoder
        .write_all(text.as_bytes())
        .and_then(|()| encoder.finish())
        .map_err(|error: io::Error| Error::Output(error))
}

/// The nodes of a tree that `known` lacks, parents first. They join it.
fn new_nodes(table: &Table, known: &mut HashSet<Hash>) -> Result<Vec<Subtree>> {
    let (mut cursor, mut nodes) = (Cursor::new(table, &table.tree())?, Vec::new());
    while let Some(subtree) = cursor.peek() {
        let is_new = known.insert(subtree.child.hash);
        nodes.extend(is_new.then(|| subtree.clone()));
        if is_new && subtree.level > 0 { cursor.descend(table)? } else { drop(cursor.skip()) }
    }
    Ok(nodes)
}

/// Refuses a version that has a withheld record, or `with_files` a withheld file.
pub(super) fn check_nothing_is_withheld(
    version: &Version,
    name: &dyn std::fmt::Display,
    with_files: bool,
) -> Result<()> {
    for withholding in version.withholdings.get()?.all() {
        let mut found = None;
        if let Some((slug, id)) = withholding.record() {
            found = version
                .get(slug, id)?
                .filter(|it| it.data.is_none())
                .map(|_| format!("{slug} {id:?}"));
        }
        for &hash in
            withholding.hashes.iter().filter(|_| with_files && withholding.record().is_none())
        {
            found = found.or(version.file(hash)?.map(|_| format!("the file {hash}")));
        }
        if let Some(what) = found {
            let what = format!("Underlay's forms cannot hold {name}, in which {what}");
            return Err(Error::Withheld { what, reason: withholding.reason.clone() });
        }
    }
    Ok(())
}

/// Gives `emit` what this version's sets reach and `base`'s do not, in the order of §11.2.
pub(super) fn send(version: &Version, base: &Version, emit: &mut Emit<'_>) -> Result<()> {
    let mut schemas: HashSet<_> = base.types().iter().map(|info| info.schema).collect();
    for info in version.types().iter().filter(|info| schemas.insert(info.schema)) {
        emit(Object::Schema, info.schema, canonical(&version.schema(&info.slug)?).into(), false)?;
    }
    for (access, other) in [(Access::Public, Access::Private), (Access::Private, Access::Public)] {
        let or_other = |[own, other]: [Tree; 2]| if own == Tree::EMPTY { other } else { own };
        for slug in version.set(access).types.keys() {
            let before = or_other([access, other].map(|it| base.set(it).tree(slug)));
            send_tree(version, &version.table(slug, access), before, emit)?;
        }
        send_tree(version, &version.file_table(access), base.set(access).files, emit)?;
    }
    if let Some((private, commitment)) = version.private.as_ref().zip(version.root.private) {
        emit(Object::PrivateSet, commitment, private.encode().into(), false)?;
    }
    emit(Object::Root, version.hash().0, version.root.encode().into(), false)
}

fn send_tree(version: &Version, table: &Table, base: Tree, emit: &mut Emit<'_>) -> Result<()> {
    if table.tree() == base {
        return Ok(());
    }
    if !table.is_held()? {
        return Err(Error::NotHeld(format!("the records of {}", table.slug().unwrap_or(""))));
    }
    let mut known = HashSet::new();
    new_nodes(&table.at(base), &mut known)?;
    let (owner, source) = (version.clone(), table.clone());
    let encode = move |place: Subtree| {
        let node = gzip(&place.open(&source)?.encode())?;
        let body = (place.level == 0 && source.slug().is_some())
            .then(|| encode_body(&owner, &source, &place));
        Ok::<_, Error>((node, body.transpose()?, place))
    };
    let bytes = |place: &Subtree| {
        if place.level == 0 {
            place.child.bytes.min(place.child.count * MAX_LINE_BYTES) as usize
        } else {
            0
        }
    };
    for encoded in
        pipeline::try_map(new_nodes(table, &mut known)?.into_iter().map(Ok), bytes, encode)
    {
        let (node, body, place) = encoded?;
        emit(Object::Node, place.child.hash, node, place.level > 0)?;
        let Some((body, apart)) = body else { continue };
        for row in apart.iter() {
            emit(
                Object::Record,
                table.identity(row).0,
                gzip(&encode_line(version, table, row)?)?,
                false,
            )?;
        }
        emit(Object::Body, place.child.hash, body, false)?;
    }
    Ok(())
}

/// A leaf's body, and the rows that it only points to.
fn encode_body(version: &Version, table: &Table, place: &Subtree) -> Result<(Vec<u8>, Rows)> {
    let (mut text, mut apart) = (String::new(), Rows::default());
    for row in table.leaf(place)?.rows().iter() {
        match row.is_stub().then(|| table.identity(row)) {
            Some((hash, size)) if size > MAX_LINE_BYTES => {
                text += &pointer(hash);
                apart.push(row);
            }
            _ => text += &encode_line(version, table, row)?,
        }
        text.push('\n');
    }
    Ok((gzip(&text)?, apart))
}

fn encode_line(version: &Version, table: &Table, row: Row<'_>) -> Result<String> {
    let slug = table.slug().unwrap_or("");
    let erased = || Error::Withheld {
        what: format!("{slug} {:?}", row.id),
        reason: "it has just been erased".into(),
    };
    Ok(record::canonical(row.id, slug, &version.data(table, row)?.ok_or_else(erased)?))
}
