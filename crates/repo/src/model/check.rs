//! The checks that a release must pass. They are kept in commits, and so are never on a site.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::value_of;

/// Something that must hold of the public records before they are released.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Check {
    /// This query gives no rows.
    Sql(String),
    /// No type has lost more than a share of the records that the last release has.
    MaxRemoved {
        /// The share, in hundredths of a percent.
        basis_points: u16,
        /// The type that it is for, unless it is for all.
        #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
        slug: Option<String>,
    },
    /// Every column of the last release is still there, under the same name.
    KeepColumns {
        /// The type that it is for, unless it is for all.
        #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
        slug: Option<String>,
    },
    /// Each value in a column is the id of a record of another type.
    References {
        /// The type that has the column.
        child: String,
        /// The column.
        column: String,
        /// The type that it refers to.
        parent: String,
    },
}

impl Check {
    /// Its `kind`, and what that kind takes: a `query`, a `percent` and a `type`, or the `child`,
    /// `column` and `parent` of a reference.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Sql(query) => json!({"kind": "sql", "query": query}),
            Self::MaxRemoved { basis_points, slug } => {
                json!({"kind": "maxRemoved", "percent": f64::from(*basis_points) / 100.0, "type": slug})
            }
            Self::KeepColumns { slug } => json!({"kind": "keepColumns", "type": slug}),
            Self::References { child, column, parent } => {
                json!({"kind": "references", "child": child, "column": column, "parent": parent})
            }
        }
    }
}

/// How a check fails.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offence {
    /// What is wrong, as a clause.
    pub problem: String,
    /// The first of the offending rows, each as a JSON object.
    pub rows: Vec<String>,
}

/// What came of running one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The check's name.
    pub name: String,
    /// There is none if it passed.
    pub offence: Option<Offence>,
}

impl Verdict {
    /// Its `name` and whether it `passed`, and if not, the `problem` and the first `rows`.
    pub fn to_json(&self) -> Value {
        let mut value = json!({"name": self.name, "passed": self.offence.is_none()});
        if let Some(Offence { problem, rows }) = &self.offence {
            (value["problem"], value["rows"]) =
                (json!(problem), rows.iter().map(|it| value_of(it)).collect());
        }
        value
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Offence { problem, rows }) = &self.offence else {
            return write!(f, "{}: passed", self.name);
        };
        write!(f, "{}: {problem}", self.name)?;
        rows.iter().try_for_each(|row| {
            let cut = if row.chars().nth(300).is_some() { "…" } else { "" };
            write!(f, "\n    {row:.300}{cut}")
        })
    }
}
