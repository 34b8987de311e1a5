//! Times, as they are stored.

/// The time now, as Underlay writes it.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
