use attestory_formats::Description;
use attestory_repo::internal::path_name;
use attestory_repo::{Conflict, ConflictKind, Error};
use attestory_tree::json::canonical;
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::Result;
use crate::output::{CHANGED, FAINT, Output, PLAIN};
use crate::render::excerpt;

/// List the conflicts of a merge or a revert, with the base, ours and theirs
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) fn run(_: Args, context: &mut Context) -> Result {
    let (repo, out) = (context.repo()?, &mut context.out);
    if repo.view()?.merging().is_none() {
        out.note(Error::NotMerging);
    }
    let mut failure = None;
    let listed = repo.conflicts(|conflict| {
        failure = if out.json { out.data(json!(conflict)) } else { show(out, &conflict) }.err();
        failure.as_ref().map_or(Ok(()), |_| Err(Error::Output(std::io::ErrorKind::Other.into())))
    });
    failure.map_or_else(|| Ok(listed?), Err)
}

fn show(out: &mut Output, conflict: &Conflict) -> Result {
    out.styled(&[(CHANGED.bold(), conflict)])?;
    let whole = [Vec::new()];
    for path in if conflict.fields.is_empty() { &whole[..] } else { &conflict.fields } {
        if !path.is_empty() {
            out.line(format_args!("  {}", path_name(path)))?;
        }
        let texts = [&conflict.base, &conflict.ours, &conflict.theirs].map(|side| {
            let value = side.as_ref().and_then(|whole| path.iter().try_fold(whole, Value::get));
            match value {
                Some(schema) if conflict.kind == ConflictKind::Type => {
                    format!(
                        "columns: {}",
                        Vec::from_iter(Description::of(schema).shape.columns()).join(", ")
                    )
                }
                value => value.map_or("(absent)".into(), canonical),
            }
        });
        let focus = texts[1].bytes().zip(texts[2].bytes()).take_while(|(a, b)| a == b).count();
        for (label, text) in ["base", "ours", "theirs"].iter().zip(&texts) {
            out.styled(&[
                (FAINT, &format_args!("    {label:8}")),
                (PLAIN, &excerpt(text, focus.min(text.len()))),
            ])?;
        }
    }
    Ok(())
}
