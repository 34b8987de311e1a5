//! The data of records that are too large for a leaf.

use std::borrow::Cow;

use super::verify::Canonical;
use crate::{Body, Error, Kind, Result, Row, Staging, Stub, Table, fits_in_leaf};

impl Table {
    /// A record's canonical data. There is none if the row is absent, or is a stub whose data is
    /// not stored: the caller knows whether that was withheld.
    #[inline]
    pub fn data<'a>(&self, row: Row<'a>) -> Result<Option<Cow<'a, str>>> {
        let stub = match row.read() {
            Body::Data(data) => return Ok(Some(data.into())),
            Body::Absent => return Ok(None),
            Body::Stub(stub) => stub,
        };
        let key = Kind::Record.key(stub.hash);
        let Some(bytes) = self.objects.get(&key)? else { return Ok(None) };
        let is_sound = |data: &String| {
            self.objects.is_trusted()
                || Canonical::default().is_data(data)
                    && Stub::of_record(self.slug().unwrap_or(""), row.id, data) == stub
        };
        let data = String::from_utf8(bytes).ok().filter(is_sound);
        Ok(Some(data.ok_or_else(|| Error::damaged(key, "does not match its hash"))?.into()))
    }

    /// Like [`Staging::detach`], but it can store a patch. `earlier` gives the body that the id has
    /// in this table or another of its type. It is asked only if the record is large and new.
    pub fn detach(
        &self,
        staging: &Staging,
        Row { id, body: data }: Row<'_>,
        earlier: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<Option<String>> {
        if fits_in_leaf(data) {
            return Ok(None);
        }
        let stub = Stub::of_record(self.slug().unwrap_or(""), id, data);
        let key = Kind::Record.key(stub.hash);
        let store_as_patch = || {
            let Some(earlier) = earlier()? else { return Ok(false) };
            let Some(base) = Stub::parse(&earlier).map(|it| it.hash) else { return Ok(false) };
            // A base that cannot be read is no reason to refuse the data that replaces it.
            match staging.cost_of_base(base)?.map(|_| self.data(Row::new(id, &earlier))) {
                Some(Ok(Some(old))) => staging.put_record_patch(key, data, base, &old),
                None | Some(Ok(None) | Err(Error::Damaged { .. })) => Ok(false),
                Some(Err(error)) => Err(error),
            }
        };
        if !(staging.objects().contains(&key)? || store_as_patch()?) {
            staging.replace(key, 0, data.as_bytes())?;
        }
        Ok(Some(stub.to_string()))
    }

    /// Stages a record's data in full, in place of any that is stored. It must be what `row` stands for.
    pub fn restore_record(&self, staging: &Staging, row: Row<'_>, data: &str) -> Result<()> {
        let key = Kind::Record.key(self.identity(row).0);
        if !self.same(row, Row::new(row.id, data)) {
            return Err(Error::damaged(key, "does not match its hash"));
        }
        staging.replace(key, 0, data.as_bytes())
    }
}
