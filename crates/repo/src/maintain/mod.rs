//! Looking after a store: `gc`, `fsck`, repair, `withhold` and `upgrade`.

mod fsck;
mod gc;
mod repair;
mod upgrade;
mod withhold;

pub(crate) use self::fsck::{check, fsck, unheard_at};
pub(crate) use self::gc::gc;
pub use self::gc::{Collected, StoreSize};
pub use self::repair::Repaired;
pub(crate) use self::repair::{repair, repair_and_push};
pub(crate) use self::upgrade::upgrade_data_set;
pub use self::upgrade::{UpgradeOptions, Upgraded, upgrade};
pub use self::withhold::{OtherId, Subject, Withheld, WithholdOptions};
pub(crate) use self::withhold::{plan_withholding, withhold_all};
