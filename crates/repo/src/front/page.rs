//! What the server's pages and Python's citations share with a site's page. It is no part of the stable interface.

pub use attestory_pages::{grouped, head, url_part};

pub use crate::publish::{Overview, ReleaseFigures, grid_of, public_address, types_of};
