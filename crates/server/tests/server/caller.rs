//! A client of the HTTP API. The command's tests use it too.

use std::io::Read;

use attestory_tree::Hash;
use reqwest::blocking::Client;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) bytes: Vec<u8>,
}

impl Response {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    /// The body, with all that is in gzip in it expanded.
    pub(crate) fn text(&self) -> String {
        let mut bytes = Vec::new();
        for at in (0..self.bytes.len()).filter(|&at| self.bytes[at..].starts_with(&[0x1F, 0x8B, 8]))
        {
            let _ = flate2::read::GzDecoder::new(&self.bytes[at..]).read_to_end(&mut bytes);
        }
        String::from_utf8_lossy(
            if self.bytes.starts_with(&[0x1F, 0x8B]) {
                bytes
            } else {
                [self.bytes.clone(), bytes].concat()
            }
            .as_slice(),
        )
        .into()
    }
}

/// Someone who calls one collection on one server.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) client: Client,
    pub(crate) server: String,
    pub(crate) collection: String,
    pub(crate) token: Option<String>,
}

impl Caller {
    pub(crate) fn new(port: u16, collection: &str, token: Option<&str>) -> Self {
        #[allow(deprecated, reason = "these requests are plain HTTP")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().build().unwrap();
        Self {
            client,
            server: format!("http://127.0.0.1:{port}"),
            collection: collection.into(),
            token: token.map(String::from),
        }
    }

    pub(crate) fn stranger(&self) -> Self {
        Self { token: None, ..self.clone() }
    }

    pub(crate) fn url(&self) -> String {
        format!("{}/api/collections/{}", self.server, self.collection)
    }

    /// A path that starts with a slash is the server's, and any other the collection's.
    pub(crate) fn try_call(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Vec<u8>>,
    ) -> reqwest::Result<Response> {
        let url = if path.starts_with('/') {
            format!("{}{path}", self.server)
        } else {
            format!("{}/{path}", self.url())
        };
        let request = self.client.request(method.parse().unwrap(), url).body(body.into());
        let response =
            self.token.iter().fold(request, |request, token| request.bearer_auth(token)).send()?;
        Ok(Response {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            bytes: response.bytes()?.into(),
        })
    }

    pub(crate) fn call(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Response {
        self.try_call(method, path, body).unwrap()
    }

    pub(crate) fn get(&self, path: &str) -> Response {
        self.call("GET", path, "")
    }

    #[track_caller]
    pub(crate) fn expect(
        &self,
        status: u16,
        method: &str,
        path: &str,
        body: impl Into<Vec<u8>>,
    ) -> Value {
        let response = self.call(method, path, body);
        assert_eq!(response.status, status, "{method} {path}: {}", response.text());
        response.json()
    }

    #[track_caller]
    pub(crate) fn json(&self, path: &str) -> Value {
        self.expect(200, "GET", path, "")
    }

    /// Gives the push's path.
    #[track_caller]
    pub(crate) fn open(&self, request: &Value) -> String {
        format!(
            "push/{}",
            self.expect(200, "POST", "push", request.to_string())["session_id"].as_str().unwrap()
        )
    }

    /// A line with no data is a delete.
    #[track_caller]
    pub(crate) fn push(&self, request: &Value, lines: &[Value]) -> Value {
        let push = self.open(request);
        for run in lines.chunk_by(|a, b| a.get("data").is_some() == b.get("data").is_some()) {
            let kind = if run[0].get("data").is_some() { "records" } else { "deletes" };
            self.expect(
                200,
                "POST",
                &format!("{push}/{kind}"),
                String::from_iter(run.iter().map(|line| format!("{line}\n"))),
            );
        }
        self.expect(201, "POST", &format!("{push}/commit"), "")
    }

    pub(crate) fn put_file(&self, bytes: &str) -> Value {
        self.expect(201, "PUT", &format!("files/{}", Hash::of(bytes)), bytes);
        json!({"$file": format!("sha256:{}", Hash::of(bytes))})
    }
}

pub(crate) fn line(id: &str, data: Value) -> Value {
    json!({"id": id, "type": "T", "data": data})
}

pub(crate) fn private(mut line: Value) -> Value {
    line["private"] = true.into();
    line
}

/// For what a server learns from the store, which takes it up to a second.
#[track_caller]
pub(crate) fn eventually(holds: impl Fn() -> bool) {
    assert!(
        (0..300).any(
            |_| holds() || (std::thread::sleep(std::time::Duration::from_millis(100)), false).1
        )
    );
}
