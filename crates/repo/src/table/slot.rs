//! What one id is, across the trees of its type.

use attestory_store::BodyRef;

use crate::model::{Access, Trees};

/// The body of a row in the tree of ids that were private when they were removed.
pub(crate) const REMEMBERED: &str = "true";

/// A body that is given as text, or as a reference that may be to cells.
pub(crate) trait AnyBody<'a>: Copy + From<&'a str> + Into<BodyRef<'a>> {}

impl<'a> AnyBody<'a> for &'a str {}
impl<'a> AnyBody<'a> for BodyRef<'a> {}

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

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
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

impl<'a, B: AnyBody<'a>> Slot<B> {
    /// The slot of an id that has these bodies in the trees. A body is absent where it has no row.
    #[inline]
    pub(crate) fn of(bodies: Trees<B>) -> Self {
        match bodies.map(|body| body.into().is_present()) {
            Trees { private: true, .. } => Self::Held(Access::Private, bodies.private),
            Trees { public: true, .. } => Self::Held(Access::Public, bodies.public),
            Trees { remembered: true, .. } => Self::Remembered,
            _ => Self::Empty,
        }
    }

    /// The body of its row in each tree.
    #[inline]
    pub(crate) fn bodies(self) -> Trees<B> {
        let none = Trees::<&str>::default().map(B::from);
        match self {
            Self::Empty => none,
            Self::Remembered => Trees { remembered: REMEMBERED.into(), ..none },
            Self::Held(Access::Public, public) => Trees { public, ..none },
            Self::Held(Access::Private, private) => Trees { private, ..none },
        }
    }

    #[inline]
    pub(super) fn by_ref(self) -> Slot<BodyRef<'a>> {
        match self {
            Self::Empty => Slot::Empty,
            Self::Remembered => Slot::Remembered,
            Self::Held(access, body) => Slot::Held(access, body.into()),
        }
    }
}

impl Slot<&str> {
    pub(crate) fn owned(self) -> Slot<String> {
        match self {
            Self::Empty => Slot::Empty,
            Self::Remembered => Slot::Remembered,
            Self::Held(access, body) => Slot::Held(access, body.into()),
        }
    }
}
