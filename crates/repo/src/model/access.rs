//! The two sets of a version.

/// One of a version's two sets.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    /// Goes to the site.
    Public,
    /// Stays with the owners.
    Private,
}

impl Access {
    pub(crate) const BOTH: [Self; 2] = [Self::Public, Self::Private];

    pub(crate) fn private_if(private: bool) -> Self {
        if private { Self::Private } else { Self::Public }
    }

    /// The word for it.
    pub fn as_str(self) -> &'static str {
        if self == Self::Private { "private" } else { "public" }
    }
}
