use serde_json::json;

use crate::call::Call;
use crate::reply::{Answer, Reply};

/// No call gets this far unless the catalog has been read within the last second.
pub(crate) fn health(_: &Call<'_>) -> Answer {
    Ok(Reply::json(&json!({"status": "ok"})))
}

pub(crate) fn metrics(call: &Call<'_>) -> Answer {
    Ok(Reply::new("text/plain; version=0.0.4", call.service.metrics.to_text()))
}
