use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How far a server may lag behind what others write to the store.
const STALENESS: Duration = Duration::from_secs(1);

/// Something from the store, which is read again once it is a second old.
pub(crate) struct Fresh<T>(Mutex<Option<(Arc<T>, Instant)>>);

impl<T> Default for Fresh<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Fresh<T> {
    /// The value, and until when it may be used. If `since` is given, it was read after that.
    /// `load` gets the old value, and may give it back.
    pub(crate) fn get<E>(
        &self,
        since: Option<Instant>,
        load: impl FnOnce(Option<Arc<T>>) -> Result<Arc<T>, E>,
    ) -> Result<(Arc<T>, Instant), E> {
        // Those who wait for the lock share one reading.
        let (mut slot, now) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let (value, read_at) = match slot.clone() {
            Some((value, read_at))
                if now < read_at + STALENESS && since.is_none_or(|since| read_at >= since) =>
            {
                (value, read_at)
            }
            old => slot.insert((load(old.map(|(value, _)| value))?, now)).clone(),
        };
        Ok((value, read_at + STALENESS))
    }
}
