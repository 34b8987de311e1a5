//! Things that come in threes, with a name for each.

use super::error::Result;

/// One thing for each of a type's trees. An id is in at most one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trees<T> {
    pub(crate) public: T,
    pub(crate) private: T,
    /// The ids that were private when they were removed.
    pub(crate) remembered: T,
}

/// One thing for each side of a three-way merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sides<T> {
    pub(crate) base: T,
    /// The current branch.
    pub(crate) ours: T,
    /// What is merged into it.
    pub(crate) theirs: T,
}

macro_rules! like_an_array {
    ($name:ident: $($field:ident),*) => {
        impl<T> $name<T> {
            #[inline]
            pub(crate) fn map<U>(self, mut change: impl FnMut(T) -> U) -> $name<U> {
                $name { $($field: change(self.$field)),* }
            }

            #[inline]
            pub(crate) fn zip<U>(self, other: $name<U>) -> $name<(T, U)> {
                $name { $($field: (self.$field, other.$field)),* }
            }

            #[inline]
            pub(crate) fn each_ref(&self) -> $name<&T> {
                $name { $($field: &self.$field),* }
            }

            #[inline]
            pub(crate) fn each_mut(&mut self) -> $name<&mut T> {
                $name { $($field: &mut self.$field),* }
            }

            #[inline]
            pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
                self.each_ref().into_iter()
            }
        }

        impl<T, E> $name<Result<T, E>> {
            pub(crate) fn transpose(self) -> Result<$name<T>, E> {
                Ok($name { $($field: self.$field?),* })
            }
        }

        impl<T> IntoIterator for $name<T> {
            type Item = T;
            type IntoIter = std::array::IntoIter<T, 3>;

            #[inline]
            fn into_iter(self) -> Self::IntoIter {
                [$(self.$field),*].into_iter()
            }
        }
    };
}

like_an_array!(Trees: public, private, remembered);
like_an_array!(Sides: base, ours, theirs);
