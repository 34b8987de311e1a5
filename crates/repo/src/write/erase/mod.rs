//! Erases data while its id, hash and size stay, so that every version keeps its hash.

mod amend;
mod hearing;
mod inventory;
mod leftovers;
mod legacy;
mod rewrite;
mod search;
mod shown;
mod transit;

pub(crate) use self::amend::{Amendment, amend_withholdings};
pub(crate) use self::hearing::{Arrivals, Informant, erasing_arrivals, hear};
pub(crate) use self::inventory::Inventory;
pub(crate) use self::leftovers::{describe_leftovers, erase_leftovers};
pub(crate) use self::search::Found;
pub(crate) use self::shown::shown_in;
pub use self::transit::Transit;
