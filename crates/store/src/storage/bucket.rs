use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3ConfigKey};
use object_store::client::{HttpError, HttpErrorKind};
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, ClientConfigKey, Error as S3Error, ObjectStore, ObjectStoreExt, PutMode,
    PutOptions, PutPayload, RetryConfig, UpdateVersion,
};
use tokio::runtime::{Builder, Runtime};

use super::network::{choose_tls, root_cause, wait_for};
use super::{Fetched, Storage, Tagged, aws_settings, check_size, web_headers};
use crate::per_process::PerProcess;
use crate::{Error, Result};

/// S3 takes 10,000 parts.
const PART_BYTES: u64 = 32 << 20;

/// Files in an S3 bucket. A swap is a conditional PUT.
#[derive(Clone)]
pub struct Bucket {
    url: String,
    prefix: Path,
    client: AmazonS3,
    /// It gives up on a stalled download, which would cut a slow upload short.
    reader: AmazonS3,
    is_anonymous: bool,
    /// Ceph matches an ETag only without its quotes.
    wants_bare_tags: Arc<AtomicBool>,
    runtime: &'static Runtime,
}

fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: PerProcess<io::Result<Runtime>> = PerProcess::new();
    let built =
        RUNTIME.get_or_init(|| Builder::new_multi_thread().worker_threads(2).enable_all().build());
    built.as_ref().map_err(|error| error.kind().into())
}

fn attributes(path: &str) -> Attributes {
    let (content_type, cache_control) = web_headers(path);
    Attributes::from_iter([
        (Attribute::ContentType, content_type),
        (Attribute::CacheControl, cache_control),
    ])
}

impl Bucket {
    /// The files below `s3://BUCKET/PREFIX`, reached with the usual `AWS_*` variables or profile.
    pub fn from_env(url: &str) -> Result<Self> {
        let url = url.trim_end_matches('/');
        let open = || {
            let place = url
                .strip_prefix("s3://")
                .ok_or_else(|| io::Error::other("it does not start with s3://"))?;
            let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
            if bucket.is_empty() || !bucket.chars().all(is_plain) {
                return Err(io::Error::other("it does not start with a bucket's name"));
            }
            choose_tls();
            let retry = RetryConfig {
                max_retries: 6,
                retry_timeout: Duration::from_secs(600),
                ..RetryConfig::default()
            };
            let builder = aws_settings::builder()?
                .with_bucket_name(bucket)
                .with_disable_bulk_delete(true)
                .with_retry(retry);
            let is_anonymous = builder
                .get_config_value(&AmazonS3ConfigKey::SkipSignature)
                .is_some_and(|it| it == "true");
            let reader = builder
                .clone()
                .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::ReadTimeout), "30s")
                .build()?;
            Ok(Self {
                url: url.into(),
                prefix: Path::parse(prefix).map_err(io::Error::other)?,
                client: builder.build()?,
                reader,
                is_anonymous,
                wants_bare_tags: Arc::default(),
                runtime: runtime()?,
            })
        };
        open().map_err(Error::io(url))
    }

    /// The files in one of its folders.
    #[must_use]
    pub fn below(&self, folder: &str) -> Self {
        Self {
            url: self.locate(folder),
            prefix: self.prefix.parts().chain(folder.split('/').map(Into::into)).collect(),
            ..self.clone()
        }
    }

    fn call<T: Send>(
        &self,
        path: &str,
        request: impl AsyncFnOnce(&Path) -> Result<T, S3Error> + Send,
    ) -> Result<T> {
        let key = Path::parse(format!("{}/{path}", self.prefix)).map_err(S3Error::from);
        let place = self.locate(path);
        key.and_then(|key| wait_for(&place, || self.runtime.block_on(request(&key)))).map_err(|error| {
            let problem = match error {
                S3Error::PermissionDenied { .. } | S3Error::Unauthenticated { .. } => {
                    "access is denied; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION, and that they allow s3:ListBucket".into()
                }
                error => host_message(&error),
            };
            Error::io(place)(io::Error::other(problem))
        })
    }

    fn put(&self, path: &str, mode: PutMode, bytes: &[u8]) -> Result<Option<String>> {
        let options = PutOptions { mode, attributes: attributes(path), ..PutOptions::default() };
        let is_creation = options.mode == PutMode::Create;
        let is_conditional = options.mode != PutMode::Overwrite;
        self.call(path, async |key| {
            let payload = PutPayload::from(bytes.to_vec());
            match again_if_cut(|| self.client.put_opts(key, payload.clone(), options.clone())).await
            {
                Err(S3Error::Precondition { .. }) => Ok(None),
                // For an update this is a 409, which does not say that another writer has won.
                Err(S3Error::AlreadyExists { .. }) if is_creation => Ok(None),
                Err(error) if is_conditional && root_cause(&error).contains("501 Not Implemented") => {
                    let problem = "this host has no conditional writes, so it is not safe to write to; publish to a folder, and copy that there";
                    Err(S3Error::NotSupported { source: problem.into() })
                }
                result => Ok(Some(result?.e_tag.unwrap_or_default())),
            }
        })
    }

    /// Replaces the file that has this tag. A refusal is a lost race only if the file has changed.
    fn update(&self, path: &str, tag: &str, bytes: &[u8]) -> Result<Option<String>> {
        let usual = self.wants_bare_tags.load(Relaxed);
        for is_bare in [usual, !usual] {
            let e_tag = Some(if is_bare { tag.trim_matches('"') } else { tag }.into());
            if let Some(new) =
                self.put(path, PutMode::Update(UpdateVersion { e_tag, version: None }), bytes)?
            {
                self.wants_bare_tags.store(is_bare, Relaxed);
                return Ok(Some(new));
            }
            let now = self.call(path, async |key| self.if_found(self.reader.head(key).await))?;
            if now.and_then(|it| it.e_tag).as_deref() != Some(tag) {
                return Ok(None);
            }
        }
        let problem = "this host refuses a conditional write, though the file has not changed; publish to a folder, and copy that there";
        Err(Error::io(self.locate(path))(io::Error::other(problem)))
    }

    fn if_found<T>(&self, result: Result<T, S3Error>) -> Result<Option<T>, S3Error> {
        match result {
            Err(S3Error::NotFound { .. }) => Ok(None),
            // S3 answers 403 for a missing file to whoever may not list the bucket.
            Err(S3Error::PermissionDenied { .. }) if self.is_anonymous => Ok(None),
            result => result.map(Some),
        }
    }
}

/// What a host says of its refusal, without the XML around it.
fn host_message(error: &S3Error) -> String {
    let cause = root_cause(error);
    let message = cause.split_once("<Message>").and_then(|(_, rest)| rest.split_once('<'));
    message.map_or(&*cause, |(message, _)| message).to_owned()
}

/// The library does not repeat a conditional PUT or a DELETE whose connection breaks. Here that is
/// safe, since whoever swaps allows for a refusal of what has gone through.
async fn again_if_cut<T, F: Future<Output = Result<T, S3Error>>>(
    request: impl Fn() -> F,
) -> Result<T, S3Error> {
    let is_cut = |error: &S3Error| {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
        causes
            .filter_map(|it| it.downcast_ref::<HttpError>())
            .any(|it| it.kind() == HttpErrorKind::Interrupted)
    };
    for _ in 0..3 {
        match request().await {
            Err(error) if is_cut(&error) => {}
            result => return result,
        }
    }
    request().await
}

impl Storage for Bucket {
    fn locate(&self, path: &str) -> String {
        format!("{}/{path}", self.url).trim_end_matches('/').into()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>> {
        let Some(found) = self.call(path, async |key| self.if_found(self.reader.get(key).await))?
        else {
            return Ok(None);
        };
        check_size(self, path, found.meta.size, limit)?;
        let tag = found.meta.e_tag.clone().unwrap_or_default();
        Ok(Some(Tagged { bytes: self.call(path, async |_| found.bytes().await)?.into(), tag }))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>> {
        self.call(path, async |key| {
            match self.if_found(self.reader.get_range(key, range.clone()).await) {
                // A range that starts past the end is an error like any other.
                Err(_) if self.reader.head(key).await.is_ok_and(|it| it.size <= range.start) => {
                    Ok(Some(Fetched::Range(Vec::new())))
                }
                result => Ok(result?.map(|bytes| Fetched::Range(bytes.into()))),
            }
        })
    }

    fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.put(path, PutMode::Overwrite, bytes).map(drop)
    }

    fn write_file(&self, path: &str, file: File) -> Result<()> {
        let next_part = || {
            let mut part = Vec::new();
            (&file).take(PART_BYTES).read_to_end(&mut part).map(|_| part).map_err(Error::io(path))
        };
        let mut part = next_part()?;
        if (part.len() as u64) < PART_BYTES {
            return self.write(path, &part);
        }
        let mut upload = self.call(path, async |key| {
            self.client.put_multipart_opts(key, attributes(path).into()).await
        })?;
        let mut send = || {
            while !part.is_empty() {
                let bytes = std::mem::replace(&mut part, next_part()?);
                self.call(path, async |_| upload.put_part(bytes.into()).await)?;
            }
            self.call(path, async |_| upload.complete().await).map(drop)
        };
        send().inspect_err(|_| drop(self.call(path, async |_| upload.abort().await)))
    }

    fn swap(&self, path: &str, expected: Option<&str>, bytes: &[u8]) -> Result<Option<String>> {
        if let Some(tag) = expected {
            return self.update(path, tag, bytes);
        }
        let tag = self.put(path, PutMode::Create, bytes)?;
        // Some hosts accept the conditions and ignore them. Writers would lose each other's commits.
        let wrong = UpdateVersion { e_tag: Some(format!("\"{}\"", "0".repeat(32))), version: None };
        let is_ignored = |condition| self.put(path, condition, bytes).is_ok_and(|it| it.is_some());
        if tag.is_some() && (is_ignored(PutMode::Create) || is_ignored(PutMode::Update(wrong))) {
            self.delete(path)?;
            return Err(Error::io(&self.url)(io::Error::other(
                "this host ignores conditional writes, so it is not safe to write to",
            )));
        }
        Ok(tag)
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.call(path, async |key| match again_if_cut(|| self.client.delete(key)).await {
            Err(S3Error::NotFound { .. }) => Ok(()),
            result => result,
        })
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let found =
            self.call(folder, async |key| self.reader.list_with_delimiter(Some(key)).await)?;
        let paths = found.common_prefixes.iter().chain(found.objects.iter().map(|it| &it.location));
        let mut names = Vec::from_iter(paths.filter_map(|path| path.filename().map(String::from)));
        names.sort_unstable();
        Ok(names)
    }
}
