//! What to try after each error.

use attestory_formats::advice::{Advice, Neutral, Part, setting, step};
use attestory_formats::{Shaping, advise};

use super::Error;
use crate::model::commit::CommitId;
use crate::model::{Reason, is_address_of_drafts};

impl Error {
    /// What to try next, in the library's own words.
    pub fn hints(&self) -> Vec<String> {
        self.remedies().iter().map(|remedy| remedy.worded(&Neutral)).collect()
    }

    /// What to try next, as data that a program can put in its own words.
    pub fn remedies(&self) -> Vec<Advice> {
        match self {
            Self::Refused(problems) => problems.remedies(),
            Self::SnapshotRefused { cause, .. } => {
                let go_on = advise!(
                    "run it again to go on from there, with {} to pass over each such snapshot",
                    setting("skip_refused")
                );
                cause.remedies().into_iter().chain([go_on]).collect()
            }
            _ => self.remedy().into_iter().collect(),
        }
    }

    #[rustfmt::skip]
    fn remedy(&self) -> Option<Advice> {
        let choose = |name, choices: &[String]| advise!("choose one with {}: {}", setting(name), Part::Choices(choices.into()));
        Some(match self {
            Self::Store(attestory_store::Error::Damaged { what, .. }) | Self::Log(attestory_tlog::Error::Damaged { path: what, .. }) if is_on_the_web(what) => advise!("the host may refuse the file, or a cache may have an old copy of the site; try again in ten minutes, and if that does not help, tell the publisher"),
            _ if self.is_damage() => advise!("{} mends a data set; {} mends its site, and {} a remote", step("repair"), step("publish").with(setting("repair")), step("push").with(setting("repair"))),
            _ if self.is_race() => advise!("nothing was changed; run the command again"),
            Self::Store(attestory_store::Error::NewerFormat { .. }) => advise!("upgrade attestory"),
            Self::Store(attestory_store::Error::NoRoom { .. }) => advise!("free that much and run it again; the old files are removed once the new ones are whole"),
            Self::NoDataSet(_) => advise!("start one with {}, or point to one with {}", step("init"), setting("directory").of("DIR")),
            Self::LostState(_) => advise!("{} rebuilds it, and keeps the signing key and the commits", step("repair")),
            Self::NoSpareState(_) => advise!("name a remote or the site with {}, to say which data set this is", setting("source").of("PLACE")),

            Self::NoRevision(_) => advise!("{} lists commits and releases", step("commits")),
            Self::NothingAsOf { earliest: Some(date), .. } => advise!("the earliest is as of {}", date.to_string()),
            Self::NoWholeVersion { types, .. } => advise!("read one at a time, with {}: {}", setting("slug"), Part::Choices(types.clone())),
            Self::AllRetracted(last) => advise!("each can still be read by its name, such as {}", last.to_string()),
            Self::UndoesCorrections { .. } => advise!("keep your corrections with {}, or let the source replace them with {}", setting("via").of("upstream"), setting("force")),
            Self::AmbiguousRevision(_) => advise!("type more of it"),
            Self::NoBranch(_) => advise!("{} lists the branches, and {} makes one", step("branches"), step("create_branch").on("NAME")),
            Self::NoSourceBranch(name) => advise!("make it at the last commit that had the source's rows as they came, with {}", step("branches").on(name).on("REV")),
            Self::NoCheck(_) => advise!("{} lists them", step("checks")),
            Self::Query { hint: Some(hint), .. } => hint.as_str().into(),
            Self::ChecksFailed { .. } => advise!("correct the data, or if it is right, add {}", setting("skip_checks")),
            Self::CurrentBranch(_) => advise!("switch to another first"),
            Self::Unmerged(_) => advise!("merge it first, or add {} to let those commits go", setting("force")),
            Self::Blind(rev) => advise!("start the branch elsewhere, and {} into it", step("merge").on(rev)),
            Self::Merging => advise!("{} lists them; settle them with {}, or drop the merge with {}", step("conflicts"), step("resolve"), step("abort_merge")),
            Self::ChooseParent(parents) => choose_parent(parents),
            Self::NoConflict(_) => advise!("{} lists those that are", step("conflicts")),
            Self::BaseNotHeld(_) => advise!("{} fetches the base of its own merge; for any other, merge in a clone made without {}", step("pull"), setting("depth")),
            Self::PrivateSetMissing => advise!("{} from a copy that has its private records brings them; an export or a query can read the public ones alone, with {}", step("pull"), setting("public")),
            Self::NotHeld(_) => advise!("use a copy that has it, such as a clone made without {} or {}", setting("depth"), setting("types")),

            Self::NoType { known, .. } if known.is_empty() => advise!("add one with {}", step("import").on("FILE")),
            Self::NoType { known, .. } => advise!("the types are {}", known.join(", ")),
            Self::NoColumn { known, .. } => advise!("the columns are {}", known.join(", ")),
            Self::Misfit { .. } => advise!("scan with a survey, which takes the columns' types from their values"),
            Self::NoFile(_) => advise!("{} lists the files", step("files")),
            Self::EmptySnapshot(_) | Self::ShrinkingSnapshot { .. } => advise!("check that the file is whole; then add {}, or {} to keep the other records", setting("force"), setting("update")),
            Self::TooManyColumns { .. } => advise!("split the table into several types, or turn its columns into rows"),
            Self::KeyChange(_) => advise!("import the whole type, without {}", setting("update")),
            Self::PrivateColumns { .. } => advise!("to let those names become public, add {}", setting("public_columns")),
            Self::NewRows(question) if matches!(question.reason, Reason::Displaced(_)) => advise!("import it under a key that stays the same, or let those ids be used again with {}; {} goes on without the rows", step("set_access").on("public").on(&question.slug).on("ID"), setting("new_rows").of("public")),
            Self::NewRows(question) if question.reason == Reason::Unseen => advise!("remove any that is secret with {}, and then add {}", step("remove_records").on(&question.slug).on("ID"), setting("new_rows").of("public")),
            Self::NewRows(_) => advise!("if none of them is secret, add {}; otherwise add {}", setting("new_rows").of("public"), setting("new_rows").of("private")),
            Self::MarkAsData { name, .. } => advise!("if it does, add {}; if it is data like any other, add {}", setting("private_column").of(name), setting("public_columns")),
            Self::TextAsNumber { slug, column, .. } => advise!("give it a type with {}, or in this statement write cast(… as real) around it", step("set_column_type").on(slug).on(column).on("number")),
            Self::IgnoredElsewhere { columns, .. } => advise!("leave them out with {}, or if they can be public, add {}", setting("ignore").of(columns.first().map_or("COL", String::as_str)), setting("public_columns")),
            Self::UnmarkedPrivate(_) => advise!("add {} to leave them out, or {} to include them", setting("public"), setting("private")),
            Self::PrivateToPublic(_) => advise!("say which set the rows belong in, by setting their column _private to true or false"),
            Self::PrivateNow { .. } => advise!("read a release or a later commit, or leave out {}", setting("public")),
            Self::WithheldId { slug, id } => advise!("what was erased stays so; if the id is someone else's now, open it with {}", step("set_access").on("public").on(slug).on(id)),
            Self::WithheldMeanwhile(_) => advise!("open the site or the data set again"),
            Self::NoRules => advise!("clone the publisher's remote, which has them; or give them again, with {} and flags of an import such as {}; if none are wanted, add {}", step("add_check"), setting("ignore"), setting("without_rules")),
            Self::TokenNotSent { .. } => advise!("check the address, and that ATTESTORY_TOKEN has a token of that server which has not been revoked"),
            Self::NotAsRemembered { site, .. } => advise!("ask the publisher; if the change is theirs and you accept it, run {}", step("forget_site").on(site)),
            Self::NewColumns { columns, .. } => advise!("if it is the ignored one under another name, add {}; if it can be public, add {}", setting("ignore").of(columns.first()?), setting("public_columns")),
            Self::NoPrivateRecordsLeft { .. } => advise!("add {} to keep them, or if they are to go, {}", setting("update"), setting("force")),
            Self::RemoteUnheard { .. } => advise!("try again when it can be reached, or add {} to publish with what this copy knows", setting("offline")),
            Self::ErasureUnfinished { .. } => advise!("put that right, and run the same command again; if a place is gone for good, forget it with {}", step("remove_remote").on("PLACE")),
            Self::WithheldSince(_) => advise!("publish the head of a branch, where they are removed first"),
            Self::PrivateType(slug) => advise!("{} makes it public, with all its records", step("set_access").on("public").on(slug).with(setting("all"))),
            Self::PublicCopy => advise!("make the change in the owner's data set, or in a clone of its remote"),
            Self::MissingFile { .. } => advise!("add it first, with {}", step("add_files").on("PATH")),
            Self::FileNotDeclared(_) => advise!("change those records, or erase it with {}", step("withhold").with(setting("file"))),
            Self::ChooseType(types) => choose("slug", types),
            Self::NotTabular(_) => advise!("use {}", setting("format").of("records")),

            Self::WrongPlace { place, .. } if is_address_of_drafts(place) => advise!("the site is at that address without /drafts"),
            Self::WrongPlace { place, .. } if is_on_the_web(place) => advise!("a hosted collection takes pushes at …/api/collections/OWNER/SLUG/drafts"),
            Self::OtherCollection(place) if is_address_of_drafts(place) => advise!("a hosted collection has a history of its own, so start with {} and import there", step("clone").on(place)),
            Self::NoSource(place) if is_address_of_drafts(place) => advise!("check the address, and set ATTESTORY_TOKEN to a token of that collection that can read private records or write"),
            Self::Store(attestory_store::Error::Io { path, source }) if is_on_the_web(path) && source.kind() == std::io::ErrorKind::PermissionDenied => advise!("the password in the address, or for a server's drafts ATTESTORY_TOKEN, is missing, wrong or revoked"),
            Self::NoSource(place) if is_address_of_drafts(&format!("{place}/drafts")) => advise!("check the address, and that there has been a release; a collection's branches are at its address with /drafts added"),
            Self::Server { status: 401 | 403, .. } => advise!("set ATTESTORY_TOKEN to a write token of that collection"),
            Self::Server { status: 413, .. } => advise!("a proxy in front of the server must let bodies of 64 MB through"),
            Self::Server { status: 408 | 429 | 500.., .. } => advise!("nothing is lost; run the command again to go on from here"),
            Self::WrongPlace { .. } => advise!("a site is public, and `publish` writes it; a remote is private, and `push` writes it"),
            Self::AddressOrPath(text) => advise!("give its whole address, or if it is to be a folder here, write {}", format!("./{text}")),
            Self::ViewAddress { at, .. } => advise!("give that, with {} for the release and {} for the key", setting("at").of(at.as_deref().unwrap_or("REV")), setting("key").of("KEY")),
            Self::NoSite => advise!("name a site: {}", step("publish").on("SITE")),
            Self::StaleHost(_) => advise!("a cache in front of the host has an old copy of one; try again in ten minutes, and if that does not help, tell the publisher"),
            Self::SiteMissing(site) if is_on_the_web(site) => advise!("check the address, which is that of the folder with `checkpoint` in it, and that the host lets you read it"),
            Self::SiteMissing(site) => advise!("check the address, and that there has been a release; {} makes a site there, but if there was one, first pull from a copy that has its last release", step("publish").on(site)),
            Self::NotEmpty(_) => advise!("publish to a new or empty folder; if this is what is left of this data set's site, add {}", setting("repair")),
            Self::NotHome(_) | Self::HomeMissing(_) => advise!("publish to the home site; if that is gone for good, pull from a copy that has its last release, and then add {}", setting("make_home")),
            Self::NoSigningKey | Self::WrongSigningKey(_) => advise!("set {} to what {} prints in the original; if that is lost, {} replaces it", setting("signer"), step("signer"), step("rotate_key").with(setting("recovery").of("FILE"))),
            Self::RetiredSigningKey(_) => advise!("set {} to what {} prints where the key was rotated; if no one of yours did that, take the log back with {}", setting("signer"), step("signer"), step("rotate_key").with(setting("recovery").of("FILE"))),
            Self::NowhereForKey => advise!("make one with {}, keep it safe, and give it with {}", step("keygen").on("NAME"), setting("new").of("FILE")),
            Self::NoRecoveryKey => advise!("only a copy that has the signing key can rotate it, or name a recovery key with {}", step("name_recovery_key")),
            Self::NeedsRecoveryKey(_) => advise!("give the file that has it with {}", setting("recovery").of("FILE")),
            Self::Outranked(_) => advise!("take nothing from it; use a new place, or remove all that is there and try again"),
            Self::UnheardWithholdings { site, .. } => advise!("if they are your team's, first run {}; if a thief made them, do not pull, and recover on a new site with {}", step("pull").on(site), setting("site").of("SITE")),
            Self::Recovered { site, .. } => advise!("trust nothing that this copy has from there on, and start a new one with {}", step("clone").on(site)),
            Self::NothingToPublish => advise!("import something first"),
            Self::Diverged { semver, .. } => advise!("{} brings it in, so that nothing is undone unseen", step("merge").on(semver)),
            Self::SourceBranchParted { branch, other } => advise!("run {} and then {}, switch back, and import again", step("switch").on(branch), step("merge").on(other)),
            Self::Behind { site, .. } => advise!("pull from a remote that has it, or else run {}, which keeps your drafts and private records; then publish again", step("pull").on(site)),
            Self::Ahead(site) => advise!("pull from a remote or a clone that has its last release, or else run {}; then try again", step("pull").on(site)),
            Self::Fork { evidence: Some(folder), .. } => advise!("both signed checkpoints are kept in {}; show them to the publisher", folder.as_str()),
            Self::Fork { .. } => advise!("find out who else has the signing key before you publish again"),
            Self::NoQuorum(_) => advise!("nothing is lost: run the command again when they can cosign, or give another {}", setting("policy")),
            Self::Unpublishable(_) => advise!("{} or {} brings in what other copies and branches have made private; or for each record, {} keeps it off the site, and {} allows it", step("pull"), step("merge"), step("set_access").on("private"), step("set_access").on("public")),
            Self::PrivateSince(_) => advise!("leave out {} to release the head alone", setting("each")),
            Self::IgnoredColumns { slug, columns } => advise!("import the whole type again with no row refused, or stop ignoring it with {}", Shaping::forgetting(slug, columns.first()?)),
            Self::NotReleased(_) => advise!("only what {} has released can be proved or copied", step("publish")),

            Self::CloneUnfinished => advise!("{} finishes it", step("pull")),
            Self::NoSource(_) => advise!("check the address, and that there has been a release; on a web host, give an Underlay repository {}", setting("collection").of("ID")),
            Self::NoRemote { known, .. } if known.is_empty() => advise!("add one with {}, or give a path or an address", step("add_remote").on("NAME").on("PLACE")),
            Self::NoRemote { known, .. } => advise!("name one of {}, or give a path or an address", known.join(", ")),
            Self::Unsigned(_) => advise!("if it should be a site, do not trust it; if you trust whoever can write to it, add {}", setting("drafts")),
            Self::RemoteGone(_) => advise!("if it is gone for good, forget it with {}, and push again", step("remove_remote")),
            Self::WouldExpose { .. } => advise!("keep the two apart, so that a host of the site cannot serve both"),
            Self::HasPrivateSets(_) => advise!("export to a new folder, or add {}", setting("private")),
            Self::NotRemote(_) => advise!("push to a new or empty place that only the team can read; if this is what is left of a remote, add {}", setting("repair")),
            Self::WrongKey { .. } => advise!("check the address and the key with the publisher"),
            Self::BadSource(..) => advise!("no branch has moved; try again in case it was being written or a cache is out of date, and then tell whoever runs it, or pull from another copy"),
            Self::WouldDropCommits { .. } => advise!("{} merges them; then push again", step("pull")),
            Self::UnequalAccess(_) => advise!("an owner can pull from a clone of the site; nothing else passes between the two, but for what is published"),
            Self::ChooseCollection(ids) => choose("collection", ids),
            _ => return None,
        })
    }
}

fn is_on_the_web(place: &str) -> bool {
    place.starts_with("http://") || place.starts_with("https://")
}

fn choose_parent(parents: &[CommitId]) -> Advice {
    let mut parts = Vec::<Part>::new();
    for parent in parents {
        parts.push(if parts.is_empty() { "add " } else { " or " }.into());
        parts.push(setting("parent").of(format_args!("{parent:.12}")).into());
    }
    parts.extend([
        "; ".into(),
        step("commits").with(setting("graph")).into(),
        " shows which is which".into(),
    ]);
    parts.into_iter().collect()
}
