//! Changing a data set: drafts and their guards, imports, merges, copying and erasing.

mod archive;
mod branch;
mod delta;
mod draft;
mod edit;
mod editor;
mod erase;
mod guard;
mod import;
mod init;
mod log;
mod merge;
mod refs;
mod retype;
mod transfer;

pub(crate) use self::archive::import_archive;
pub use self::archive::{Archive, ArchiveOptions, ImportedArchive, ImportedSnapshot, Outcome};
pub(crate) use self::branch::{create_branch, delete_branch, switch};
pub use self::delta::{BadLine, CommittedPush, Delta, Upload, Uploads};
pub(crate) use self::delta::{commit_delta, end_delta};
pub(crate) use self::draft::Draft;
pub use self::draft::{Author, Edited};
pub use self::edit::AddedFile;
pub(crate) use self::edit::{
    add_check, add_files, apply_secrets, check_doubts, drop_columns, forget_rules, hash_file,
    infer_schema, remove_check, remove_erased, remove_files, remove_records, remove_type,
    rename_columns, set_metadata, set_record_access, set_schema, set_type_access,
};
pub(crate) use self::editor::set_record;
pub use self::editor::{Editor, RecordEdit};
pub(crate) use self::erase::{
    Amendment, Found, Inventory, amend_withholdings, describe_leftovers, erase_arrivals,
    erase_leftovers, hear, hear_contributor, shown_in,
};
pub use self::erase::{OtherId, Transit};
pub(crate) use self::guard::{
    Listing, guard_received_version, hear_secrets, listings_for, secrets_of, take_listings,
};
pub use self::import::CellEdits;
pub(crate) use self::import::import;
pub use self::import::{ImportOptions, Imported, ImportedType, open_source};
pub use self::init::{InitOptions, new_collection_id};
pub(crate) use self::init::{init, init_in, make_folder, write_key};
pub(crate) use self::log::stage_leaves;
pub use self::merge::{Choice, Conflict, ConflictKind, Conflicts, MergeOptions, Merged, Scope};
pub(crate) use self::merge::{abort_merge, conflicts, merge, resolve, revert};
pub(crate) use self::refs::update_refs;
pub(crate) use self::transfer::{Transfer, copy_file};

pub(crate) use self::archive::git::{git as git_in, output as git_output};

pub(crate) use self::retype::set_column_type;
