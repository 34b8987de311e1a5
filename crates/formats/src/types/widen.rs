//! How two kinds meet: those of a column in two versions, or of a column and its source.

use arrow_schema::DataType;

use super::number::{decimal_digits, roomy_decimal};
use super::{Kind, time};

impl Kind {
    /// The kind in which the values of both keep their spelling, if there is one. A value at the very
    /// end of a range may not fit it, as the year 9999 does not in nanoseconds.
    pub fn joined(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Self::Plain(DataType::Null), kind) | (kind, Self::Plain(DataType::Null)) => {
                kind.clone()
            }
            (Self::Json, _) | (_, Self::Json) => Self::Json,
            (Self::Plain(own), Self::Plain(other)) => Self::Plain(joined_plain(own, other)?),
            (Self::Category(own), Self::Category(other)) => {
                Self::Category(own.joined(other)?.into())
            }
            (Self::Category(values), kind) | (kind, Self::Category(values)) => {
                values.joined(kind)?
            }
            (extension @ Self::Extension { storage, .. }, kind)
            | (kind, extension @ Self::Extension { storage, .. })
                if **storage == *kind =>
            {
                extension.clone()
            }
            (Self::FixedList(own, size), Self::FixedList(other, same)) if size == same => {
                Self::FixedList(own.joined(other)?.into(), *size)
            }
            (
                Self::List(own) | Self::FixedList(own, _),
                Self::List(other) | Self::FixedList(other, _),
            ) => Self::List(own.joined(other)?.into()),
            (Self::Map(own), Self::Map(other)) => {
                Self::Map([own[0].joined(&other[0])?, own[1].joined(&other[1])?].into())
            }
            (Self::Struct(own), Self::Struct(other)) => {
                Self::Struct(members(own, other, Self::joined)?)
            }
            _ => return None,
        })
    }

    /// The same with doubles in place of its integers of 64 bits.
    pub(crate) fn with_doubles(&self) -> Self {
        self.changed(&|it| {
            if it == Self::Plain(DataType::Int64) { Self::Plain(DataType::Float64) } else { it }
        })
    }

    /// This kind, with what it leaves open taken from a source's. There is none if the source's values
    /// would mean something else in it, however they are spelled.
    #[cfg(feature = "parquet")]
    pub(crate) fn receiving(&self, source: &Self) -> Option<Self> {
        let is_bytes =
            |it: &Self| matches!(it.plain(), Some(DataType::Binary | DataType::FixedSizeBinary(_)));
        Some(match (self, source) {
            (Self::Plain(DataType::Null), _) => source.clone(),
            (
                Self::Extension { name, metadata, .. },
                Self::Extension { name: other, metadata: its, .. },
            ) => {
                let [own, its] =
                    [metadata, its].map(|it| it.parse::<serde_json::Value>().map_err(|_| it));
                (name == other && own == its).then(|| self.clone())?
            }
            (_, Self::Extension { storage, .. }) if **storage == *self => source.clone(),
            (Self::List(own), Self::List(item) | Self::FixedList(item, _)) => {
                Self::List(own.receiving(item)?.into())
            }
            (Self::Struct(own), Self::Struct(other)) => {
                Self::Struct(members(own, other, Self::receiving)?)
            }
            _ if is_bytes(source) && self.plain().is_some_and(DataType::is_numeric) => return None,
            _ if is_bytes(self) && *source == Self::TEXT => return None,
            _ => self.clone(),
        })
    }

    /// The kind in which a source's values are written for a `column` of another. A number keeps its
    /// zeros in a column of text, and with `keeps_zones` a time keeps its offset.
    #[cfg(feature = "parquet")]
    pub(crate) fn written_for(&self, column: &Self, keeps_zones: bool) -> Self {
        let inner = |own: &Self, column| Box::new(own.written_for(column, keeps_zones));
        match (self.stored(), column.stored()) {
            (Self::Plain(own), Self::Plain(DataType::Utf8))
                if own.is_numeric()
                    || keeps_zones && matches!(own, DataType::Timestamp(_, Some(_))) =>
            {
                Self::TEXT
            }
            (Self::List(own), Self::List(item)) => Self::List(inner(own, item)),
            (Self::Struct(own), Self::Struct(known)) => {
                let member = |(name, own): &(String, Self)| {
                    let known = known.iter().find(|it| it.0 == *name).map_or(own, |it| &it.1);
                    (name.clone(), own.written_for(known, keeps_zones))
                };
                Self::Struct(own.iter().map(member).collect())
            }
            (Self::Map(pair), Self::Struct(_) | Self::Json) if pair[0] == Self::TEXT => {
                Self::Members(pair[1].clone().into())
            }
            _ => self.clone(),
        }
    }
}

/// The members of two structs, with `meet` applied to those that both have.
fn members(
    own: &[(String, Kind)],
    other: &[(String, Kind)],
    meet: fn(&Kind, &Kind) -> Option<Kind>,
) -> Option<Vec<(String, Kind)>> {
    let mut all = own.to_vec();
    for (name, kind) in other {
        match all.iter_mut().find(|it| it.0 == *name) {
            Some((_, known)) => *known = meet(known, kind)?,
            None => all.push((name.clone(), kind.clone())),
        }
    }
    Some(all)
}

fn joined_plain(own: &DataType, other: &DataType) -> Option<DataType> {
    use DataType::*;
    let either = |test: fn(&DataType) -> bool| test(own) || test(other);
    let finer = || std::cmp::min_by_key(own, other, |it| time::step(it)).clone();
    Some(match (own, other) {
        (Timestamp(_, zone), Timestamp(_, its)) if zone.is_some() == its.is_some() => {
            let Timestamp(unit, _) = finer() else { return None };
            Timestamp(unit, zone.clone())
        }
        (Duration(_), Duration(_)) | (Time32(_) | Time64(_), Time32(_) | Time64(_)) => finer(),
        (Binary | FixedSizeBinary(_), Binary | FixedSizeBinary(_)) => Binary,
        _ if !own.is_numeric() || !other.is_numeric() => return None,
        _ if either(DataType::is_floating) => Float64,
        _ if either(|it| it.is_decimal() || *it == UInt64) => {
            let scale = [own, other].map(|it| decimal_digits(it).map_or(0, |it| it.1));
            roomy_decimal(scale[0].max(scale[1]), either(|it| matches!(it, Decimal256(..))))
        }
        _ => Int64,
    })
}
