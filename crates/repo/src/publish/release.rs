//! Publishing, in this order: segments, the swap of the site's state, tiles, the checkpoint, erasure.
//!
//! The swap is the commit point. All that follows it can be derived from it, so whoever publishes
//! next finishes what was interrupted.

use attestory_store::Cancel;
use std::sync::Arc;

use attestory_tlog::{Checkpoint, KeyChain, KeyChange, Policy, merkle};

use super::catch_up::Leaves;
use super::downloads::PageSettings;
use super::exposure::check_nothing_private_is_within;
use super::gate::Inspected;
use super::key::{secrets, settle_key_files, signer, signer_in};
use super::objections::Judge;
use super::own_log::{record_checkpoint, record_leaves};
use super::plan::Plans;
use super::rebuild::rebuild_site;
use super::retraction::{RetractionRequest, new_retraction};
use super::site::Site;
use super::witnesses::{announce_keys, cosign};
use crate::model::{
    Commit, CommitId, Error, LogLeaf, Release, Result, Role, Verdict, Withholding, retry, seal,
};
use crate::read::{DataSet, Location, View, check_leaves, leaf_hashes, read_checkpoint};
use crate::write::{Author, erase_leftovers, hear, update_refs};

/// How to publish.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PublishOptions {
    /// Where. The first site becomes the home, and the default. Any other gets copies.
    pub site: Option<Location>,
    /// Whether the site becomes the home in place of one that is gone.
    pub make_home: bool,
    /// The release's message. The default is the counts of its public changes.
    pub message: Option<String>,
    /// The application to name in the release.
    pub app_id: Option<String>,
    /// The commit to release, if not the current branch's head.
    pub commit: Option<CommitId>,
    /// Whether each unreleased commit on the way to that one gets a release too.
    pub each: bool,
    /// A tlog-policy whose witnesses must cosign, from now on.
    pub policy: Option<String>,
    /// Whether the site keeps the last release as plain files in `latest/`, and what each release
    /// changed in `changes/`, from now on.
    pub downloads: Option<bool>,
    /// Whether it also keeps every release in `releases/`, from now on.
    pub downloads_of_every_release: Option<bool>,
    /// The size over which a download is left out, from now on. With 0 there is no limit.
    pub max_download_bytes: Option<u64>,
    /// The site's public address, for its page and its feed, from now on. An empty one is forgotten.
    pub url: Option<String>,
    /// Whether to log what has been withheld, and release nothing new.
    pub no_release: bool,
    /// Whether to write all of the site again first, in place of whatever is damaged there.
    pub repair: bool,
    /// Whether to release even if a check fails.
    pub skip_checks: bool,
    /// Whether a clone of a site may release with no checks and no shaping rules, though the site's
    /// releases were made under some. It is remembered.
    pub without_rules: bool,
    /// Whether to release without first hearing from the remotes what they know to be secret.
    pub offline: bool,
    /// The author of any commit that must first apply what has been withheld since the head was made.
    /// Its [`new_rows`](Author::new_rows) settles a question about commits that did not know a secret.
    pub author: Author,
    /// A release to retract. It goes with `no_release`.
    pub(crate) retraction: Option<RetractionRequest>,
}

/// What a publish did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Published {
    /// The new release, if the head's version was not the last release's.
    pub release: Option<Release>,
    /// The new releases before that one, oldest first.
    pub earlier: Vec<Release>,
    /// The last release, new or not.
    pub latest: Option<Release>,
    /// What was erased from the site.
    pub withholdings: Vec<Withholding>,
    /// The sites that were brought up to date.
    pub sites: Vec<String>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
    /// What the last check looked at, on the home site.
    pub inspected: Inspected,
    /// Which of `name` and `licence` the new release's metadata lacks, though its page needs them.
    pub missing_metadata: Vec<&'static str>,
    /// The checks that the head fails, if earlier commits were released all the same.
    pub(crate) failed: Vec<Verdict>,
}

impl Published {
    pub(crate) fn with_missing_metadata(mut self, view: &View) -> Result<Self> {
        if let Some(release) = &self.release {
            let version = view.version_if_held(release.entry.version_hash)?;
            self.missing_metadata = version.map_or(Vec::new(), |it| it.about("").lacks());
        }
        Ok(self)
    }
}

/// No check holds back an erasure.
pub(crate) fn publish(data_set: &DataSet, options: &PublishOptions) -> Result<Published> {
    let failed = match publish_as_asked(data_set, options) {
        Err(Error::ChecksFailed { failed, .. }) => failed,
        Ok(Published { failed, release, withholdings, .. }) if !failed.is_empty() => {
            let (erased, released) = (withholdings.len(), release.map(|it| it.entry.semver));
            return Err(Error::ChecksFailed { failed, erased, released });
        }
        outcome => return outcome,
    };
    let (view, mut erased) = (data_set.view()?, 0);
    if view.latest_release()?.is_some() && !view.withholdings.get()?.all().is_empty() {
        let mut options = PublishOptions { no_release: true, repair: false, ..options.clone() };
        // A site that is not there yet has nothing to erase.
        if let Some(site) = &options.site
            && Site::open(site)?.snapshot.is_none()
        {
            if options.make_home
                || data_set.home()?.is_none_or(|home| home.to_string() == site.to_string())
            {
                return Err(Error::ChecksFailed { failed, erased, released: None });
            }
            options.site = None;
        }
        erased = publish_as_asked(data_set, &options)?.withholdings.len();
    }
    Err(Error::ChecksFailed { failed, erased, released: None })
}

fn publish_as_asked(data_set: &DataSet, options: &PublishOptions) -> Result<Published> {
    let refs = data_set.snapshot()?.refs().clone();

    options.policy.as_deref().map(str::parse::<Policy>).transpose()?;
    let settings = PageSettings::of(options)?;
    let remembered = refs.home.as_deref().map(str::parse::<Location>);
    let target = options.site.clone().map(Ok).or(remembered).ok_or(Error::NoSite)??;
    erase_leftovers(data_set)?;
    if options.repair {
        retry(|| rebuild_site(data_set, &target))?;
    }
    let site = Site::open(&target)?;
    let (is_new, is_rebuilt) = (site.snapshot.is_none(), options.repair);
    if is_new || !options.no_release {
        check_nothing_private_is_within(&target, is_new)?;
    }
    let is_remembered = refs.home == Some(target.to_string());
    let is_home = match &site.snapshot {
        None if options.site.is_none() => return Err(Error::SiteMissing(site.name())),
        None => is_remembered || refs.home.is_none() && refs.log_size == 0,
        Some(snapshot) if is_remembered && !snapshot.refs().is_home && !options.make_home => {
            return Err(Error::NotHome(site.name()));
        }
        Some(snapshot) => snapshot.refs().is_home,
    };

    let (mut published, before) = (Published::default(), data_set.view()?);
    let (signed_before, last_before) = (before.log.signed_size()?, before.latest_release()?);
    if is_home || options.make_home {
        release_on_home(
            data_set,
            &target,
            site,
            Addition::Releases,
            options,
            &settings,
            &mut published,
        )?;
    } else {
        site.check_is_ours(&data_set.view()?)?;
        if !refs.extent.is_whole() {
            return Err(Error::NotHeld("every release, as a copy of the site needs".into()));
        }
        match (refs.home.as_deref().map(str::parse::<Location>), signer(data_set)) {
            (Some(home), Ok(_)) => {
                let home = home?;
                let site = Site::open(&home)?;
                site.snapshot.as_ref().ok_or_else(|| Error::HomeMissing(site.name()))?;
                release_on_home(
                    data_set,
                    &home,
                    site,
                    Addition::Releases,
                    options,
                    &PageSettings::default(),
                    &mut published,
                )?;
            }
            (_, Ok(_) | Err(Error::NoSigningKey)) => published.notes.push(
                "only the existing releases are copied; new ones are made on the home site".into(),
            ),
            (_, Err(error)) => return Err(error),
        }
        let copier =
            if published.sites.is_empty() { data_set } else { &data_set.past_cancelling() };
        // The copy is recorded first, so that an erasure finds even one that is half written.
        if target.can_be_remembered() && !refs.copies.contains(&target.remembered()) {
            update_refs(copier, |refs| {
                refs.copies.insert(target.remembered());
                refs.forgotten.remove(&target.remembered());
                Ok(())
            })?;
        }
        let copy = || copy_releases(copier, Site::open(&target)?, &settings);
        published.notes.extend(retry(copy)?);
        published.sites.push(target.to_string());
    }
    if let Some(last) = last_before.filter(|_| is_new && (is_home || options.make_home)) {
        published.notes.push(format!(
            "the site was made afresh, with the releases that this copy knew, up to {}; readers who have seen no later one \
             will notice nothing, and any who have will refuse it as a rewritten history",
            last.entry.semver
        ));
    }
    published
        .notes
        .extend(is_rebuilt.then(|| format!("{target} was written again from this copy")));
    published
        .notes
        .extend(target.git_warning().filter(|_| is_new || !published.withholdings.is_empty()));
    if published.sites.iter().any(|site| refs.unerased.contains(site))
        && target.git_warning().is_none()
    {
        update_refs(&data_set.past_cancelling(), |now| {
            let is_done = now.withholdings == refs.withholdings && now.checked_leaves > 0;
            now.unerased.retain(|place| !(is_done && published.sites.contains(place)));
            Ok(())
        })?;
    }
    let view = data_set.view()?;
    published.latest = view.latest_release()?;
    if published.release.is_some() || options.retraction.is_some() {
        published.notes.extend(view.repeated_retractions()?);
    }
    // An earlier publish may have left a release with no checkpoint. It counts as released now.
    let waiting = published
        .latest
        .clone()
        .filter(|latest| latest.index >= signed_before && latest.index < refs.log_size);
    published.release = published.release.take().or(waiting);
    published.with_missing_metadata(&data_set.view()?)
}

pub(crate) fn finish_publishing(data_set: &DataSet, home: &Location) -> Result<()> {
    let (site, view) = (Site::open(home)?, data_set.view()?);
    let sealed = site.snapshot.as_ref().and_then(|it| it.refs().sealed_head(&view.keys));
    if sealed.map_or(0, |head| head.size) > view.log.signed_size()? {
        let (options, settings) = (PublishOptions::default(), PageSettings::default());
        let addition = match view.latest_release()? {
            Some(_) => Addition::Erasures,
            None => Addition::KeyChange { change: &|_, _| Ok(None), is_recovery: false },
        };
        release_on_home(
            data_set,
            home,
            site,
            addition,
            &options,
            &settings,
            &mut Published::default(),
        )?;
    }
    Ok(())
}

/// Whether a publish to a site was interrupted, and may have left data there that no release has.
pub(crate) fn has_unfinished_publish(data_set: &DataSet, location: &Location) -> Result<bool> {
    let site = Site::open(location)?;
    let Some(snapshot) = &site.snapshot else { return Ok(false) };
    let sealed = snapshot.refs().sealed_head(&data_set.view()?.keys).map(|head| head.size);
    let signed =
        read_checkpoint(&**site.storage())?.map(|(note, _)| note.checkpoint()).transpose()?;
    Ok(site.segments()?.len() > snapshot.size().0 || sealed != signed.map(|it| it.head.size))
}

/// What is to be added to the log.
#[derive(Clone, Copy)]
pub(super) enum Addition<'a> {
    /// The releases that the options ask for, and the withholdings that the log lacks.
    Releases,
    /// Those withholdings alone.
    Erasures,
    /// What `change` gives for the keys so far and the next index, if it gives anything.
    KeyChange { change: &'a dyn Fn(&KeyChain, u64) -> Result<Option<KeyChange>>, is_recovery: bool },
}

pub(super) fn release_on_home(
    data_set: &DataSet,
    home: &Location,
    site: Site,
    addition: Addition<'_>,
    options: &PublishOptions,
    settings: &PageSettings,
    published: &mut Published,
) -> Result<()> {
    let (secrets, mut first_look) = (secrets(data_set)?, Some(site));
    let (site, leaves, list_hash) = retry(|| {
        let mut site = first_look.take().map_or_else(|| Site::open(home), Ok)?;
        let (leaves, list_hash) =
            append_to_home(data_set, &mut site, &secrets, addition, options, published)?;
        Ok((site, leaves, list_hash))
    })?;
    // The release stands now, so it is finished even if the caller cancels.
    let data_set = &data_set.past_cancelling();
    let has_site =
        |place: Location| place.open().and_then(|it| Role::of(&it)).is_ok_and(|it| it.is_some());
    let former_home_is_there =
        options.make_home && data_set.home().ok().flatten().is_some_and(has_site);
    // The data set stores the leaves before it signs them, so that it never signs other leaves in
    // their place.
    record_leaves(data_set, &leaves.texts, |refs| {
        // A home that is replaced may still be there.
        let former = refs.home.replace(home.to_string()).filter(|it| *it != home.to_string());
        refs.copies.extend(former.filter(|_| former_home_is_there));
        refs.copies.remove(&home.to_string());
        refs.policy = options.policy.clone().or(refs.policy.take());

        if Some(refs.withholdings) == list_hash {
            refs.checked_leaves = leaves.texts.len() as u64;
        }
    })?;
    if !leaves.keys.changes().is_empty() {
        settle_key_files(data_set)?;
    }
    let (signer, hashes) = (signer_in(&leaves.keys, &secrets)?, leaf_hashes(&leaves.texts));
    let policy = data_set.snapshot()?.refs().policy()?.for_log(signer.verifier());
    let checkpoint = site.advance_checkpoint(&leaves, &policy, |head| {
        let mut note = signer.sign(&Checkpoint::new(signer.verifier().name(), head).to_string())?;
        announce_keys(&leaves.keys, &policy);
        published
            .notes
            .extend(cosign(&mut note, &policy, |old| merkle::consistency_proof(&hashes, old))?);
        Ok(note)
    });
    // What is withheld leaves the site even if the witnesses are away.
    if let Ok(_) | Err(Error::NoQuorum(_)) = checkpoint {
        site.erase_withheld(&data_set.view()?, &leaves)?;
    }
    let recorded = checkpoint.and_then(|note| record_checkpoint(data_set, &note));
    let presented = site.write_page_and_downloads(&data_set.view()?, settings);
    published.notes.extend(recorded.and(presented)?);
    published.sites.push(site.name());
    Ok(())
}

/// Gives the log as the site now has it, and the list of withholdings that went into it, if one did.
fn append_to_home(
    data_set: &DataSet,
    site: &mut Site,
    secrets: &[attestory_tlog::Signer],
    addition: Addition<'_>,
    options: &PublishOptions,
    published: &mut Published,
) -> Result<(Leaves, Option<Option<attestory_tree::Hash>>)> {
    let known = site.compare_logs(&data_set.view()?)?;
    let is_recovery = matches!(addition, Addition::KeyChange { is_recovery: true, .. });
    learn_leaves(data_set, site, &known.texts, is_recovery)?;
    let snapshot = data_set.snapshot()?;
    let view = data_set
        .clone()
        .with_source(Location::Storage(site.storage().clone()))
        .view_of(&snapshot)?;
    if view.log.size() != known.texts.len() as u64 {
        return Err(attestory_store::Error::Changed(site.name()).into());
    }
    if let Addition::KeyChange { change, .. } = addition {
        let (change, mut leaves) = (change(&known.keys, view.log.size())?, known);
        leaves.extend(change.iter().map(|it| LogLeaf::encode_key_change(it).into()))?;
        let seal = seal(&signer_in(&leaves.keys, secrets)?, leaves.head())?;
        view.or_borrowing(|view| site.catch_up(view, &leaves, &seal, true))?;
        return Ok((leaves, None));
    }
    let signer = &signer_in(&known.keys, secrets)?;
    // A shallow clone has to ask the site what its earlier releases show.
    let on_site = site
        .snapshot
        .as_ref()
        .filter(|_| view.is_partial)
        .map(|it| view.within(&it.objects().verified()));
    let commit = match (
        options.no_release || matches!(addition, Addition::Erasures),
        view.latest_release()?,
    ) {
        (true, Some(latest)) => latest.commit,
        (true, None) => return Err(Error::NotReleased("this data set".into())),
        (false, _) => options.commit.map_or_else(|| view.head_id(), Ok)?,
    };
    let leaves = view.or_borrowing(|view| {
        let checked = snapshot.refs().checked_leaves;
        let judge =
            (!options.skip_checks).then(|| Judge::new(data_set, view, commit)).transpose()?;
        let released = on_site.as_ref().unwrap_or(view);
        let plans = Plans::new(view, commit, options.each, judge.as_ref(), released, checked)?;
        plans.head.check_doubts(data_set, view)?;
        let (mut releases, mut leaves) = (plans.sign(view, signer, options)?, known.clone());
        if releases.is_empty() && !plans.failed.is_empty() {
            return Err(Error::ChecksFailed { failed: plans.failed, erased: 0, released: None });
        }
        (published.notes, published.failed) = (plans.notes(), plans.failed.clone());
        let withholdings = plans.head.withholdings.iter().map(Withholding::encode);
        leaves.extend(releases.iter().map(Release::encode).chain(withholdings).map(Arc::from))?;
        if let Some(request) = &options.retraction {
            leaves.extend(new_retraction(view, request)?.map(|it| it.encode().into()))?;
        }
        leaves.head_commit = Some(commit);
        published.inspected = site.catch_up(view, &leaves, &seal(signer, leaves.head())?, true)?;
        (published.release, published.withholdings) = (releases.pop(), plans.head.withholdings);
        published.earlier = releases;
        Ok(leaves)
    })?;
    Ok((leaves, Some(snapshot.refs().withholdings)))
}

/// Takes in the leaves that another publisher has added to the home site.
fn learn_leaves(
    data_set: &DataSet,
    site: &Site,
    texts: &[Arc<str>],
    is_recovery: bool,
) -> Result<()> {
    let view = data_set.view()?;
    let Some(new) = texts.get(view.log.size() as usize..).filter(|new| !new.is_empty()) else {
        return Ok(());
    };
    let leaves = check_leaves(&view, view.log.size(), new, view.latest_release()?)?;
    let withholdings = Vec::from_iter(leaves.iter().cloned().filter_map(LogLeaf::into_withholding));
    if is_recovery {
        // Taking a thief's withholdings would erase those records from the owner's own copy, for good.
        let known = view.withholdings.get()?;
        if let count @ 1.. = withholdings.iter().filter(|it| known.lacks(it)).count() as u64 {
            return Err(Error::UnheardWithholdings { site: site.name(), count });
        }
    }
    for release in leaves.into_iter().filter_map(LogLeaf::into_release) {
        if !Commit::is_held(&view.objects, release.commit)? {
            return Err(Error::Behind { site: site.name(), semver: release.entry.semver });
        }
    }
    hear(data_set, &withholdings, false)?;
    record_leaves(data_set, texts, |_| {})
}

/// Gives a site that is not the home all that the data set's checkpoint covers. It needs no key.
/// It returns notes for the user.
fn copy_releases(
    data_set: &DataSet,
    mut site: Site,
    settings: &PageSettings,
) -> Result<Vec<String>> {
    let view = data_set.view()?;
    let checkpoint =
        view.log.checkpoint.clone().ok_or_else(|| Error::NotReleased("this data set".into()))?;
    let mut leaves = site.compare_logs(&view)?;
    let signed = view.log.signed_size()?;
    if leaves.on_site as u64 > signed {
        return Ok(Vec::new());
    }
    leaves.truncate(signed);
    site.catch_up(&view, &leaves, &checkpoint, false)?;
    site.advance_checkpoint(&leaves, &Policy::default(), |_| Ok(checkpoint.clone()))?;
    let view = view.with_cancel(&Cancel::default());
    site.erase_withheld(&view, &leaves)?;
    site.write_page_and_downloads(&view, settings)
}
