//! The routes of Underlay v2 §11.3 and §11.4, and a few of our own.

pub(crate) mod changes;
pub(crate) mod downloads;
pub(crate) mod drafts;
pub(crate) mod operations;
pub(crate) mod paging;
pub(crate) mod push;
pub(crate) mod records;
pub(crate) mod releases;
pub(crate) mod site;
