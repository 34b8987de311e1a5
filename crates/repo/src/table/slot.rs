//! What one id is, across the trees of its type.

use crate::model::{Access, Trees};

/// The body of a row in the tree of ids that were private when they were removed.
pub(crate) const REMEMBERED: &str = "true";

/// The state of one id: absent, absent but private, or a record in one of the sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Slot<B> {
    #[default]
    Empty,
    /// It has no record, and is secret: one that comes under it is private, or if the id is withheld, left out.
    Remembered,
    Held(Access, B),
}

impl<B> Slot<B> {
    pub(crate) fn new(body: Option<B>, private: bool) -> Self {
        match body {
            Some(body) => Self::Held(Access::private_if(private), body),
            None if private => Self::Remembered,
            None => Self::Empty,
        }
    }

    pub(crate) fn is_private(&self) -> bool {
        matches!(self, Self::Remembered | Self::Held(Access::Private, _))
    }

    pub(crate) fn body(self) -> Option<B> {
        if let Self::Held(_, body) = self { Some(body) } else { None }
    }

    /// Its record in another set, if it has one.
    pub(crate) fn moved_to(self, access: Access) -> Self {
        if let Self::Held(_, body) = self { Self::Held(access, body) } else { self }
    }

    /// What removing its record leaves.
    pub(crate) fn removed(&self) -> Self {
        Self::new(None, self.is_private())
    }
}

impl Slot<String> {
    pub(crate) fn borrowed(&self) -> Slot<&str> {
        match self {
            Self::Empty => Slot::Empty,
            Self::Remembered => Slot::Remembered,
            Self::Held(access, body) => Slot::Held(*access, body),
        }
    }
}

impl<'a> Slot<&'a str> {
    #[inline]
    pub(crate) fn of(bodies: Trees<&'a str>) -> Self {
        match bodies {
            Trees { public: "", private: "", remembered: "" } => Self::Empty,
            Trees { public: "", private: "", .. } => Self::Remembered,
            Trees { public, private: "", .. } => Self::Held(Access::Public, public),
            Trees { private, .. } => Self::Held(Access::Private, private),
        }
    }

    /// The body of its row in each tree, which is empty where it has none.
    #[inline]
    pub(crate) fn bodies(self) -> Trees<&'a str> {
        let none = Trees::default();
        match self {
            Self::Empty => none,
            Self::Remembered => Trees { remembered: REMEMBERED, ..none },
            Self::Held(Access::Public, public) => Trees { public, ..none },
            Self::Held(Access::Private, private) => Trees { private, ..none },
        }
    }

    pub(crate) fn owned(self) -> Slot<String> {
        match self {
            Self::Empty => Slot::Empty,
            Self::Remembered => Slot::Remembered,
            Self::Held(access, body) => Slot::Held(access, body.into()),
        }
    }
}
