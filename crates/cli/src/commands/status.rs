use attestory_repo::Status;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::render::counted;

/// Say where things stand: the branch, what is not pushed or released, and what is unfinished
///
/// It looks at no other place, so it knows each remote as it was at the last push or pull.
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) fn run(_: Args, context: &mut Context) -> Result {
    let (status, out) = (context.repo()?.status()?, &mut context.out);
    if out.json {
        return out.data(json!(status));
    }
    let Status {
        branch,
        commit,
        latest,
        unreleased,
        unpushed,
        merging,
        unerased,
        has_recovery_key,
        ..
    } = status;
    let mut lines = vec![format!("On the branch {branch}, at {commit:.12}.")];
    lines.push(match (latest, counted(unreleased, "commit")) {
        (None, _) if unreleased == 0 => "There is nothing to release yet.".into(),
        (None, commits) => {
            format!("Not released: {commits}. `attestory publish SITE` makes the first release.")
        }
        (Some(latest), _) if unreleased == 0 => format!("Nothing has changed since {latest}."),
        (Some(latest), commits) => {
            format!("Not released: {commits} since {latest}. `attestory publish` releases that.")
        }
    });
    lines.extend(unpushed.into_iter().map(|(remote, count)| match count {
        0 => format!("The remote {remote} has every commit of this branch."),
        _ => format!(
            "Not pushed: {}. `attestory push {remote}` sends that.",
            counted(count, "commit")
        ),
    }));
    lines.extend(merging.map(|other| {
        format!("A merge of {other:.12} has conflicts. `attestory resolve` settles them, and `attestory merge --abort` gives up.")
    }));
    lines.extend(unerased.iter().map(|place| {
        format!("An erasure has not reached {place}. Run the same `attestory withhold` again to finish it.")
    }));
    lines.extend((!has_recovery_key).then(|| {
        "There is no recovery key, so a lost signing key could not be replaced. `attestory key recovery` makes one.".into()
    }));
    lines.iter().try_for_each(|line| out.line(line))
}
