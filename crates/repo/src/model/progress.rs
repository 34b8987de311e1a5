//! Reports of how long work is going.

/// What a stage of work counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Bytes.
    Bytes,
    /// Records, commits or the like.
    Items,
}

/// Is told how long work is going. Stages come one after another.
pub trait Progress: Send + Sync {
    /// A stage begins, such as "Reading". Its `total` may be an estimate.
    fn start(&self, stage: &str, total: u64, unit: Unit);

    /// So much more of it is done.
    fn advance(&self, amount: u64);
}

pub(crate) struct Silent;

impl Progress for Silent {
    fn start(&self, _: &str, _: u64, _: Unit) {}

    fn advance(&self, _: u64) {}
}
