//! Every method of [`Repo`].

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use attestory_formats::advice::Wording;
use attestory_formats::{Input, Rule};
use attestory_store::Cancel;
use attestory_store::storage::Storage;
use attestory_tlog::Signer;
use attestory_tree::{Hash, Schema};
use serde_json::Value;

use crate::maintain;
use crate::maintain::{Collected, Repaired, Status, Subject, Upgraded, Withheld, WithholdOptions};
use crate::model::{Access, Check, CommitId, Error, Progress, Result, Verdict};
use crate::publish;
use crate::publish::{KeyOptions, KeysChanged, Plan, PublishOptions, Published};
use crate::read::{CheckRunner, Checked, DataSet, Location, View};
use crate::sync;
use crate::sync::{CloneOptions, Fetched, PullOptions, Pulled, PushOptions, Pushed, Retracted};
use crate::write;
use crate::write::{
    AddedFile, Archive, ArchiveOptions, Author, Choice, Conflict, Edited, Editor, ImportOptions,
    Imported, ImportedArchive, InitOptions, MergeOptions, Merged, Scope,
};

/// A data set. Any number of threads and processes may use one at a time.
#[derive(Clone)]
pub struct Repo(pub(super) DataSet);

/// # Starting and opening
impl Repo {
    /// Starts a data set in `directory`, which is made if need be.
    pub fn init(directory: &Path, options: InitOptions) -> Result<Self> {
        write::init(directory, options).map(Self)
    }

    /// Starts a data set in any storage. Unless the options give a signing key, the only copy of
    /// the new one is in the value returned.
    pub fn init_in(storage: Arc<dyn Storage>, options: InitOptions) -> Result<Self> {
        write::init_in(storage, options).map(Self)
    }

    /// Opens the data set or remote in `directory`, or the data set in the nearest folder above it that has one.
    pub fn open(directory: &Path) -> Result<Self> {
        DataSet::open(directory).map(Self)
    }

    /// The data set in any storage.
    pub fn in_storage(storage: Arc<dyn Storage>) -> Self {
        Self(DataSet::in_storage(storage))
    }

    /// The data set in `directory` itself, which need not exist until it [becomes a clone](Self::become_clone).
    pub fn in_directory(directory: &Path) -> Self {
        Self(DataSet::in_directory(directory))
    }
}

/// # Settings
impl Repo {
    /// Signs with this key, and not with the one in the data set's folder.
    #[must_use]
    pub fn with_signer(self, signer: Signer) -> Self {
        self.with_signers(vec![signer])
    }

    /// Signs with whichever of these keys the log names now. During a rotation, give the old and the new.
    #[must_use]
    pub fn with_signers(mut self, signers: Vec<Signer>) -> Self {
        self.0.signers = signers;
        self
    }

    /// Reports long work to `progress`.
    #[must_use]
    pub fn with_progress(mut self, progress: Arc<dyn Progress>) -> Self {
        self.0.progress = progress;
        self
    }

    /// Reads from `source` too, and not only from the remotes and the home site, when it needs
    /// what a partial clone has left out or what a [repair](Self::repair) must mend.
    #[must_use]
    pub fn with_source(self, source: Location) -> Self {
        Self(self.0.with_source(source))
    }

    /// Runs its checks with `runner`. With none, a data set that has checks cannot be published.
    #[must_use]
    pub fn with_check_runner(mut self, runner: Arc<dyn CheckRunner>) -> Self {
        self.0.check_runner = Some(runner);
        self
    }

    /// Words the settings and operations in its notes as `wording` does.
    #[must_use]
    pub fn with_wording(mut self, wording: Arc<dyn Wording>) -> Self {
        self.0.wording = wording;
        self
    }

    /// Makes its work stop with an error, soon after `cancel` says so. No branch has then moved,
    /// and no release has been made. Work that has got that far is finished instead.
    #[must_use]
    pub fn with_cancel(self, cancel: &Cancel) -> Self {
        Self(self.0.with_cancel(cancel))
    }
}

/// # Reading
impl Repo {
    /// The data set as it is now.
    pub fn view(&self) -> Result<View> {
        self.0.view()
    }

    /// The branch, what is not pushed or released, and what is unfinished.
    pub fn status(&self) -> Result<Status> {
        maintain::status(&self.0)
    }

    /// The site that orders the releases, if there is one.
    pub fn home(&self) -> Result<Option<Location>> {
        self.0.home()
    }
}

/// # Changing the data
impl Repo {
    /// Commits the inputs as the whole of their types, or as an update to them.
    pub fn import(
        &self,
        inputs: &[Input],
        options: &ImportOptions,
        author: &Author,
    ) -> Result<Imported> {
        write::import(&self.0, inputs, options, author)
    }

    /// Commits each snapshot of an archive that the branch lacks, oldest first, with its date. If it
    /// is stopped, the commits so far stay, and calling it again goes on from them.
    pub fn import_archive(
        &self,
        archive: &Archive,
        options: &ArchiveOptions,
        author: &Author,
    ) -> Result<ImportedArchive> {
        write::import_archive(&self.0, archive, options, author)
    }

    /// Stops reading a type's sources by these of its [rules](crate::Revision::shaping).
    pub fn forget_rules(&self, slug: &str, rules: &[Rule], author: &Author) -> Result<Edited> {
        write::forget_rules(&self.0, slug, rules, author)
    }

    /// Commits `data` as the record of this id, in place of any that is there. The type must exist,
    /// and the record is checked as an import's rows are. A private record stays private.
    pub fn set_record(
        &self,
        slug: &str,
        id: &str,
        data: &Value,
        author: &Author,
    ) -> Result<Edited> {
        write::set_record(&self.0, slug, id, data, author)
    }

    /// Starts one commit that sets or removes any number of records.
    pub fn editor(&self) -> Result<Editor> {
        Editor::new(&self.0)
    }

    /// Gives columns new names, all at once, so that two can be swapped. Diffs, histories and merges
    /// follow each column, and sources can go on using its old name.
    pub fn rename_columns(
        &self,
        slug: &str,
        renames: &[(String, String)],
        author: &Author,
    ) -> Result<Edited> {
        write::rename_columns(&self.0, slug, renames, author)
    }

    /// Gives a column another type, and its records new ids if it is in the key. Of `options`, only the
    /// decimal mark and the order of dates count.
    pub fn set_column_type(
        &self,
        slug: &str,
        name: &str,
        wanted: attestory_formats::Wanted,
        options: &attestory_formats::ReadOptions,
        author: &Author,
    ) -> Result<Edited> {
        write::set_column_type(&self.0, slug, name, wanted, options, author)
    }

    /// Removes columns from every record of a type, and leaves them out of later imports.
    pub fn drop_columns(&self, slug: &str, names: &[String], author: &Author) -> Result<Edited> {
        write::drop_columns(&self.0, slug, names, author)
    }

    /// Removes the records of these ids, and with no ids nothing. A private one is private again if it returns.
    pub fn remove_records(&self, slug: &str, ids: &[String], author: &Author) -> Result<Edited> {
        write::remove_records(&self.0, slug, ids, author)
    }

    /// Removes a type, with all its records.
    pub fn remove_type(&self, slug: &str, author: &Author) -> Result<Edited> {
        write::remove_type(&self.0, slug, author)
    }

    /// Moves the records of these ids to a set, and with no ids nothing.
    pub fn set_record_access(
        &self,
        access: Access,
        slug: &str,
        ids: &[String],
        author: &Author,
    ) -> Result<Edited> {
        write::set_record_access(&self.0, access, slug, ids, author)
    }

    /// Moves a type and all its records to a set.
    pub fn set_type_access(&self, access: Access, slug: &str, author: &Author) -> Result<Edited> {
        write::set_type_access(&self.0, access, slug, author)
    }

    /// Sets a type's schema, and makes the type if there is none. From then on the schema is
    /// enforced as it stands. The type keeps its key and its order of columns.
    pub fn set_schema(&self, slug: &str, schema: &Schema, author: &Author) -> Result<Edited> {
        write::set_schema(&self.0, slug, schema, author)
    }

    /// Lets a type's schema follow its data again. With `public_columns`, it may name columns that
    /// only private records have.
    pub fn infer_schema(
        &self,
        slug: &str,
        public_columns: bool,
        author: &Author,
    ) -> Result<Edited> {
        write::infer_schema(&self.0, slug, public_columns, author)
    }

    /// Sets members of the metadata, which is public. `None` removes one.
    pub fn set_metadata(
        &self,
        members: &[(String, Option<Value>)],
        author: &Author,
    ) -> Result<Edited> {
        write::set_metadata(&self.0, members, author)
    }

    /// Hashes a file, so that one that is stored already need not be stored again.
    pub fn hash_file(&self, name: &str, file: File) -> Result<AddedFile> {
        write::hash_file(&self.0, name, file)
    }

    /// Stores files and declares them. A declared file is private until a public record references it.
    pub fn add_files(&self, files: &[AddedFile], author: &Author) -> Result<Edited> {
        write::add_files(&self.0, files, author)
    }

    /// Declares files no longer. One that records reference stays for as long as they do.
    pub fn remove_files(&self, files: &[Hash], author: &Author) -> Result<Edited> {
        write::remove_files(&self.0, files, author)
    }
}

/// # Branches and merges
impl Repo {
    /// Makes a branch at the commit `rev`.
    pub fn create_branch(&self, name: &str, rev: &str) -> Result<CommitId> {
        write::create_branch(&self.0, name, rev)
    }

    /// Makes `name` the branch that commands read and commit to.
    /// If only a remote has a branch of that name, it is made here first.
    pub fn switch(&self, name: &str) -> Result<()> {
        write::switch(&self.0, name)
    }

    /// Removes a branch, and gives its head. Unless `force`, something else must reach that.
    pub fn delete_branch(&self, name: &str, force: bool) -> Result<CommitId> {
        write::delete_branch(&self.0, name, force)
    }

    /// Merges `rev` into the current branch. If that is clean and `author` has no message, the
    /// commit is the same whoever makes it, from either side.
    pub fn merge(&self, rev: &str, options: &MergeOptions, author: &Author) -> Result<Merged> {
        write::merge(&self.0, rev, options, author)
    }

    /// Commits the undoing of what the commit `rev` changed. Nothing that is private becomes public.
    pub fn revert(&self, rev: &str, options: &MergeOptions, author: &Author) -> Result<Merged> {
        write::revert(&self.0, rev, options, author)
    }

    /// Gives `each` every conflict that is open. Resolving them can uncover more.
    pub fn conflicts(&self, each: impl FnMut(Conflict) -> Result<()>) -> Result<()> {
        write::conflicts(&self.0, each)
    }

    /// Settles the conflicts in each scope. Settling the last one completes the merge.
    pub fn resolve(&self, chosen: &BTreeMap<Scope, Choice>, author: &Author) -> Result<Merged> {
        write::resolve(&self.0, chosen, author)
    }

    /// Drops the merge or revert that has conflicts, with the choices made for it.
    pub fn abort_merge(&self) -> Result<()> {
        write::abort_merge(&self.0)
    }
}

/// # Publishing
impl Repo {
    /// The key that signs this data set's releases. If the state is too damaged to say which key
    /// that is, it is the one that this copy has.
    pub fn signer(&self) -> Result<Signer> {
        publish::signer(&self.0)
    }

    /// Retires the signing key, and logs `next` on the home site. With none it makes one, and keeps
    /// it in the data set's folder. If it fails, the log may have either key, so keep both.
    pub fn rotate_key(&self, next: Option<&Signer>, options: &KeyOptions) -> Result<KeysChanged> {
        publish::rotate_key(&self.0, next, options)
    }

    /// Logs `next` as the recovery key. Store its secret first: once it is logged, only it can name another.
    pub fn name_recovery_key(&self, next: &Signer, options: &KeyOptions) -> Result<KeysChanged> {
        publish::name_recovery_key(&self.0, next, options)
    }

    /// Adds a check that every release must pass, or replaces the one of that name. It is run first,
    /// and refused if it cannot be.
    pub fn add_check(&self, name: &str, check: &Check, author: &Author) -> Result<Edited> {
        write::add_check(&self.0, name, check, author)
    }

    /// Removes a check.
    pub fn remove_check(&self, name: &str, author: &Author) -> Result<Edited> {
        write::remove_check(&self.0, name, author)
    }

    /// Runs every check on the head's public records, against the last release.
    pub fn run_checks(&self) -> Result<Vec<Verdict>> {
        self.0.run_checks()
    }

    /// What [`publish`](Self::publish) would do, going by the releases that this copy knows.
    pub fn plan_release(&self) -> Result<Plan> {
        publish::plan_release(&self.0)
    }

    /// What a publish with these options would add to the log: a plan for each
    /// release, oldest first, and always one for the head. It writes nothing.
    pub fn plan_releases(&self, options: &PublishOptions) -> Result<Vec<Plan>> {
        publish::plan_releases(&self.0, options)
    }

    /// The errors with which the checks, and the last check of the rows, would refuse a publish of
    /// these plans with these options. It writes nothing, and does not look at the site.
    pub fn objections(&self, plans: &[Plan], options: &PublishOptions) -> Result<Vec<Error>> {
        publish::objections(&self.0, plans, options)
    }

    /// Releases the head on the home site, and copies the releases to the given site if it is another.
    /// In a clone of a hosted collection, it pushes the branch, and the server makes the release.
    pub fn publish(&self, options: &PublishOptions) -> Result<Published> {
        sync::publish(&self.0, options)
    }

    /// Logs that the release `rev` is wrong, on every site. It stays readable by its name, and dates
    /// and `latest` pass over it. No draft is released. `site` is the home, if this copy does not remember that.
    pub fn retract(&self, rev: &str, reason: &str, site: Option<&Location>) -> Result<Retracted> {
        sync::retract(&self.0, site, rev, reason)
    }
}

/// # Other copies
impl Repo {
    /// Makes this empty place a verified copy of a site, a data set, a remote or an Underlay
    /// repository. If it is interrupted, the same call or a pull goes on from where it stopped.
    pub fn become_clone(&self, location: &Location, options: &CloneOptions) -> Result<Fetched> {
        sync::become_clone(&self.0, location, options)
    }

    /// Fetches what is new at `location`, verifies it, and merges it into the current branch.
    /// A site's last release stands for every branch.
    pub fn pull(
        &self,
        location: &Location,
        options: &PullOptions,
        author: &Author,
    ) -> Result<Pulled> {
        sync::pull(&self.0, location, options, author)
    }

    /// Sends branches, with their drafts and private sets, to a remote or another data set. An empty
    /// place becomes a remote, and the first one pushed to is remembered as `origin`.
    pub fn push(&self, location: &Location, options: &PushOptions) -> Result<Pushed> {
        if options.repair {
            maintain::repair_and_push(&self.0, location, options)
        } else {
            sync::push(&self.0, location, options)
        }
    }

    /// The remotes, by name.
    pub fn remotes(&self) -> Result<BTreeMap<String, Location>> {
        sync::remotes(&self.0)
    }

    /// Gives a place a name.
    pub fn add_remote(&self, name: &str, location: &Location) -> Result<()> {
        sync::add_remote(&self.0, name, location)
    }

    /// Forgets a remote and its branches, or by its address any other place that has been written to. Nothing changes there.
    pub fn remove_remote(&self, name: &str) -> Result<()> {
        sync::remove_remote(&self.0, name)
    }

    /// The place that a remote's name, a path or an address stands for. The default is `origin`,
    /// or the only remote.
    pub fn find_remote(&self, text: Option<&str>) -> Result<Location> {
        sync::find_remote(&self.0, text)
    }

    /// Commits the version in an Underlay pack, after all of a receiver's checks. Its base must be
    /// held here. A pack has no file bytes, so `files` must have those that are not held.
    pub fn receive_underlay_pack(
        &self,
        pack: impl Read,
        files: &[AddedFile],
        author: &Author,
    ) -> Result<CommitId> {
        sync::receive_underlay_pack(&self.0, pack, files, author)
    }
}

/// # Erasure and upkeep
impl Repo {
    /// What [`withhold_all`](Self::withhold_all) would erase.
    pub fn plan_withholding(&self, subjects: &[Subject]) -> Result<Withheld> {
        maintain::plan_withholding(&self.0, subjects)
    }

    /// Erases every version of a record, or a file, for good: from this store, and from every site
    /// and remote that it has written to. It fails if one of those is left, and is then called again.
    pub fn withhold(&self, subject: &Subject, reason: &str) -> Result<Withheld> {
        self.withhold_all(std::slice::from_ref(subject), reason, &WithholdOptions::default())
    }

    /// Like [`withhold`](Self::withhold), for many at once. If one is refused, none is withheld.
    pub fn withhold_all(
        &self,
        subjects: &[Subject],
        reason: &str,
        options: &WithholdOptions,
    ) -> Result<Withheld> {
        maintain::withhold_all(&self.0, subjects, reason, options)
    }

    /// Checks every block's checksum, that no withheld data is stored, and all that [`View::check`] does.
    pub fn fsck(&self) -> Result<Checked> {
        maintain::fsck(&self.0)
    }

    /// Mends damage from this store's own remains, its remotes, its home site and any
    /// [other source](Self::with_source), and erases withheld data that is still stored. All that it
    /// takes from elsewhere is verified. It keeps the signing key, and every commit that it can read.
    pub fn repair(&self) -> Result<Repaired> {
        maintain::repair(&self.0)
    }

    /// Merges small segments, shortens the chains of patches behind each branch's head, and drops
    /// what nothing reaches. Readers go on meanwhile, and a writer under way starts again.
    pub fn gc(&self) -> Result<Collected> {
        maintain::gc(&self.0)
    }

    /// Stores every object again, if any may be in an older format. No hash changes. It takes
    /// effect in one step at the end, and a call after one that failed does only what is left.
    pub fn upgrade(&self) -> Result<Upgraded> {
        maintain::upgrade_data_set(&self.0)
    }
}
