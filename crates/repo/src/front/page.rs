//! What the server's pages share with a site's.

pub use attestory_pages::{grouped, head, url_part};

pub use crate::publish::{Overview, ReleaseFigures};
