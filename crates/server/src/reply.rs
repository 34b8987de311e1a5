use std::io::Write;

use attestory_pages::url_part;
use attestory_repo::{Error, Verdict};
use axum::body::Bytes;
use axum::http::StatusCode;
use serde_json::{Value, json};

pub(crate) type Answer<T = Reply> = Result<T, Refusal>;
pub(crate) type Writer = Box<dyn FnOnce(&mut dyn Write) -> attestory_repo::Result<()> + Send>;

pub(crate) const JSON: &str = "application/json";
pub(crate) const NDJSON: &str = "application/x-ndjson";
pub(crate) const BYTES: &str = "application/octet-stream";

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: Content,
}

pub(crate) enum Content {
    Whole(Bytes),
    /// If it fails before it has written much, the answer is that error instead.
    Stream(Writer),
}

impl Reply {
    pub(crate) fn new(content_type: &str, bytes: impl Into<Bytes>) -> Self {
        Self {
            status: StatusCode::OK,
            headers: vec![("content-type", content_type.into())],
            body: Content::Whole(bytes.into()),
        }
    }

    pub(crate) fn json(value: &Value) -> Self {
        Self::new(JSON, value.to_string())
    }

    pub(crate) fn stream(
        content_type: &str,
        write: impl FnOnce(&mut dyn Write) -> attestory_repo::Result<()> + Send + 'static,
    ) -> Self {
        Self { body: Content::Stream(Box::new(write)), ..Self::new(content_type, "") }
    }

    pub(crate) fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// A browser saves it, and never shows or runs it.
    pub(crate) fn attachment(self, name: &str) -> Self {
        self.header(
            "content-disposition",
            format!("attachment; filename*=UTF-8''{}", url_part(name)),
        )
    }
}

/// An answer of "no", or a failure.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    pub(crate) body: Value,
    /// For the operator alone, since it can name paths and private records.
    pub(crate) cause: Option<String>,
    /// Whether what was asked for exists, and a partial clone has left it out.
    pub(crate) is_left_out: bool,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self {
            status,
            body: json!({"error": message.to_string()}),
            cause: None,
            is_left_out: false,
        }
    }

    /// The one answer for all that does not exist, and all that the caller may not read.
    pub(crate) fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "Not found")
    }

    pub(crate) fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn wrong_method(allowed: &[&str]) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "This path does not take that method")
            .with("allow", allowed.join(", ").replace("GET", "GET, HEAD"))
    }

    pub(crate) fn with(mut self, name: &str, value: impl serde::Serialize) -> Self {
        self.body[name] = json!(value);
        self
    }

    /// Adds the status, and the headers that it calls for, to the reply that shows it.
    pub(crate) fn dress(&self, reply: Reply) -> Reply {
        match self.status {
            StatusCode::METHOD_NOT_ALLOWED => {
                reply.header("allow", self.body["allow"].as_str().unwrap_or(""))
            }
            StatusCode::UNAUTHORIZED => reply.header("www-authenticate", "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                reply.header("retry-after", 1)
            }
            _ => reply,
        }
        .status(self.status)
    }

    pub(crate) fn to_json(&self) -> Reply {
        self.dress(Reply::json(&self.body))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let unprocessable = Self::new(StatusCode::UNPROCESSABLE_ENTITY, &error);
        match error {
            Error::NoType { .. }
            | Error::NoRecord { .. }
            | Error::NoFile(_)
            | Error::NotReleased(_) => Self::not_found(),
            Error::NothingAsOf { .. } | Error::AllRetracted(_) => Self::new(StatusCode::NOT_FOUND, error),
            Error::NoWholeVersion { .. } => Self::bad_request(error).with("hint", "Name one type, in the path or with the parameter type"),
            Error::NotHeld(_) => Self { is_left_out: true, ..Self::not_found() },
            Error::PrivateSetMissing => Self::new(
                StatusCode::CONFLICT,
                "The server holds only the public records of this release; read those with no token",
            ),
            Error::Withheld { .. } => Self::new(StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS, error),
            Error::BadArgument(_) | Error::NotTabular(_) | Error::PrivateRecord { .. } => {
                Self::bad_request(error)
            }
            Error::Store(attestory_store::storage::Error::Changed(_)) => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "The collection changed meanwhile; send the request again",
            ),
            Error::Schema(_) | Error::Unpublishable(_) | Error::IgnoredColumns { .. } => unprocessable,
            Error::PrivacyUnsaid(_) => unprocessable.with("hint", r#"Give it "private": true, or false. A record that an owner has made private stays so even then"#),
            Error::NewRows(_) => unprocessable.with("hint", r#"Give each new record "private": true or false, or open the push with "new_rows": "public" or "private""#),
            Error::NewColumns { .. } => unprocessable.with("hint", r#"Open the push with "public_columns": true, if the new fields can be public"#),
            Error::UnmarkedPrivate(_) => Self::bad_request(error).with("hint", "Add the parameter sets=public, or sets=all"),
            Error::FilesNeeded(files) => unprocessable.with("filesNeeded", files),
            Error::ChecksFailed { failed, .. } => Self::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "The push fails the collection's checks",
            )
            .with("failedChecks", Vec::from_iter(failed.iter().map(Verdict::to_json))),
            Error::Refused(problems) => {
                let listed = problems
                    .first()
                    .iter()
                    .map(|it| json!({"record": *it.place.file, "message": it.fault.message}));
                let refusal = Self::new(
                    StatusCode::UNPROCESSABLE_ENTITY,
                    "Records of the base fail a changed schema",
                );
                refusal
                    .with("validationErrors", Vec::from_iter(listed))
                    .with("totalErrors", problems.total())
            }
            _ => Self {
                cause: Some(error.to_string()),
                ..Self::new(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "The server failed; its log says why",
                )
            },
        }
    }
}

impl From<attestory_store::storage::Error> for Refusal {
    fn from(error: attestory_store::storage::Error) -> Self {
        Error::from(error).into()
    }
}
