//! The edits that are neither an import nor a merge. Each is one draft and one commit.

mod access;
mod checks;
mod columns;
mod files;
mod metadata;
mod schema;
mod secrets;
mod shaping;

pub(crate) use self::access::{
    check_public_columns, drop_type, hide_any_of, move_all, remove_records, remove_type,
    set_record_access, set_type_access,
};
pub(crate) use self::checks::{add_check, remove_check};
pub(crate) use self::columns::{drop_columns, map_columns, rename_columns};
pub use self::files::AddedFile;
pub(crate) use self::files::{add_files, hash_file, remove_files};
pub(crate) use self::metadata::{check_metadata, set_metadata};
pub(crate) use self::schema::{change_schema, infer_schema, set_schema, violation};
pub(crate) use self::shaping::forget_rules;

pub(crate) use self::secrets::{apply_secrets, check_doubts, remove_erased};
