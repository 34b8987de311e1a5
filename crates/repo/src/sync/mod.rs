//! Exchanging commits with other copies: `clone`, `pull`, `push` and Underlay's own forms.

mod clone;
mod copy;
mod hosted;
mod log;
mod publish;
mod pull;
mod push;
mod receive;
mod remotes;
mod retract;
mod source;
mod team;
mod unchanged;
mod underlay;

pub use self::clone::CloneOptions;
pub(crate) use self::clone::become_clone;
pub use self::hosted::{Cause, Offer, PUSH_BRANCHES, Receipt, ReleaseRequest, Released};
pub(crate) use self::hosted::{accept, state_for_team};
pub(crate) use self::publish::publish;
pub(crate) use self::pull::pull;
pub use self::pull::{PullOptions, Pulled};
pub use self::push::{PushOptions, Pushed};
pub(crate) use self::push::{check_is_of_team, push, push_branches};
pub use self::receive::Fetched;
pub(crate) use self::remotes::{add_remote, find_remote, remotes, remove_remote};
pub use self::retract::Retracted;
pub(crate) use self::retract::retract;
pub(crate) use self::source::Source;
pub(crate) use self::team::team_remotes;
pub(crate) use self::underlay::{
    export_underlay, receive_underlay_pack, underlay_collection, write_underlay_pack,
};
