use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, ClientConfigKey, Error as S3Error, ObjectStore, ObjectStoreExt, PutMode,
    PutOptions, RetryConfig, UpdateVersion,
};
use tokio::runtime::{Builder, Runtime};

use super::{Fetched, Storage, Tagged, check_size, root_cause, web_headers};
use crate::{Error, Result};

/// S3 takes 10,000 parts.
const PART_BYTES: u64 = 32 << 20;

/// Files in an S3 bucket. A swap is a conditional PUT.
///
/// Its calls block, so they must not be made from a thread that drives asynchronous tasks.
#[derive(Clone)]
pub struct Bucket {
    url: String,
    prefix: Path,
    client: AmazonS3,
    runtime: &'static Runtime,
}

fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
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
    /// The files below `s3://BUCKET/PREFIX`, reached with the usual `AWS_*` environment variables.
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
            let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
            // The library's 30 seconds would be too few for a segment on a slow link.
            let timeout = AmazonS3ConfigKey::Client(ClientConfigKey::Timeout);
            if std::env::var_os("AWS_TIMEOUT").is_none() {
                builder = builder.with_config(timeout, "10m");
            }
            // Only an endpoint that the user gave can be plain HTTP.
            let retry = RetryConfig {
                max_retries: 6,
                retry_timeout: Duration::from_secs(120),
                ..RetryConfig::default()
            };
            let client = builder
                .with_allow_http(true)
                .with_disable_bulk_delete(true)
                .with_retry(retry)
                .build()?;
            Ok(Self {
                url: url.into(),
                prefix: Path::parse(prefix).map_err(io::Error::other)?,
                client,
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

    fn call<T>(
        &self,
        path: &str,
        request: impl AsyncFnOnce(&Path) -> Result<T, S3Error>,
    ) -> Result<T> {
        let key = Path::parse(format!("{}/{path}", self.prefix)).map_err(S3Error::from);
        key.and_then(|key| self.runtime.block_on(request(&key))).map_err(|error| {
            let problem = match error {
                S3Error::PermissionDenied { .. } | S3Error::Unauthenticated { .. } => {
                    "access is denied; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION".into()
                }
                error => {
    let cause = root_cause(&error);
    cause.split_once("<Message>").and_then(|(_, rest)| rest.split_once('<')).map_or(&*cause, |(message, _)| message).to_owned()
}
            };
            Error::io(self.locate(path))(io::Error::other(problem))
        })
    }

    fn put(&self, path: &str, mode: PutMode, bytes: &[u8]) -> Result<Option<String>> {
        let options = PutOptions { mode, attributes: attributes(path), ..PutOptions::default() };
        let is_conditional = options.mode != PutMode::Overwrite;
        self.call(path, async |key| {
            match self.client.put_opts(key, bytes.to_vec().into(), options).await {
                Err(S3Error::AlreadyExists { .. } | S3Error::Precondition { .. })
                    if is_conditional =>
                {
                    Ok(None)
                }
                result => Ok(Some(result?.e_tag.unwrap_or_default())),
            }
        })
    }
}

fn if_found<T>(result: Result<T, S3Error>) -> Result<Option<T>, S3Error> {
    match result {
        Err(S3Error::NotFound { .. }) => Ok(None),
        result => result.map(Some),
    }
}

impl Storage for Bucket {
    fn locate(&self, path: &str) -> String {
        format!("{}/{path}", self.url).trim_end_matches('/').into()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>> {
        let Some(found) = self.call(path, async |key| if_found(self.client.get(key).await))? else {
            return Ok(None);
        };
        check_size(self, path, found.meta.size, limit)?;
        let tag = found.meta.e_tag.clone().unwrap_or_default();
        Ok(Some(Tagged { bytes: self.call(path, async |_| found.bytes().await)?.into(), tag }))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>> {
        self.call(path, async |key| {
            match if_found(self.client.get_range(key, range.clone()).await) {
                // A range that starts past the end is an error like any other.
                Err(_) if self.client.head(key).await.is_ok_and(|it| it.size <= range.start) => {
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
        send().inspect_err(|_| drop(self.runtime.block_on(upload.abort())))
    }

    fn swap(&self, path: &str, expected: Option<&str>, bytes: &[u8]) -> Result<Option<String>> {
        if let Some(tag) = expected {
            return self.put(
                path,
                PutMode::Update(UpdateVersion { e_tag: Some(tag.into()), version: None }),
                bytes,
            );
        }
        let tag = self.put(path, PutMode::Create, bytes)?;
        // Some hosts accept the conditions and ignore them. Writers would lose each other's commits.
        if tag.is_some()
            && self.put(path, PutMode::Create, bytes).is_ok_and(|again| again.is_some())
        {
            self.delete(path)?;
            return Err(Error::io(&self.url)(io::Error::other(
                "this host ignores conditional writes, so it is not safe to write to",
            )));
        }
        Ok(tag)
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.call(path, async |key| if_found(self.client.delete(key).await)).map(drop)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let found =
            self.call(folder, async |key| self.client.list_with_delimiter(Some(key)).await)?;
        let paths = found.common_prefixes.iter().chain(found.objects.iter().map(|it| &it.location));
        let mut names = Vec::from_iter(paths.filter_map(|path| path.filename().map(String::from)));
        names.sort_unstable();
        Ok(names)
    }
}
