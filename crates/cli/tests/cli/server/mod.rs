//! `attestory serve`, through HTTP alone.

mod browser;
mod operating;
mod pushing;
mod reading;
mod secrecy;

use std::io::Read;

use attestory_repo::tree::Hash;
use reqwest::blocking::Client;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::services::Service;
use crate::shell::Shell;

struct Response {
    status: u16,
    headers: HeaderMap,
    bytes: Vec<u8>,
}

impl Response {
    fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    /// The body, with all that is in gzip in it expanded.
    fn text(&self) -> String {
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
struct Caller {
    client: Client,
    server: String,
    collection: String,
    token: Option<String>,
}

impl Caller {
    fn new(server: &Service, collection: &str, token: Option<&str>) -> Self {
        #[allow(deprecated, reason = "these requests are plain HTTP")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().build().unwrap();
        Self {
            client,
            server: format!("http://127.0.0.1:{}", server.port),
            collection: collection.into(),
            token: token.map(String::from),
        }
    }

    fn stranger(&self) -> Self {
        Self { token: None, ..self.clone() }
    }

    fn url(&self) -> String {
        format!("{}/api/collections/{}", self.server, self.collection)
    }

    /// A path that starts with a slash is the server's, and any other the collection's.
    fn try_call(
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

    fn call(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Response {
        self.try_call(method, path, body).unwrap()
    }

    fn get(&self, path: &str) -> Response {
        self.call("GET", path, "")
    }

    #[track_caller]
    fn expect(&self, status: u16, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Value {
        let response = self.call(method, path, body);
        assert_eq!(response.status, status, "{method} {path}: {}", response.text());
        response.json()
    }

    #[track_caller]
    fn json(&self, path: &str) -> Value {
        self.expect(200, "GET", path, "")
    }

    /// Gives the push's path.
    #[track_caller]
    fn open(&self, request: &Value) -> String {
        format!(
            "push/{}",
            self.expect(200, "POST", "push", request.to_string())["session_id"].as_str().unwrap()
        )
    }

    /// A line with no data is a delete.
    #[track_caller]
    fn push(&self, request: &Value, lines: &[Value]) -> Value {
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

    fn put_file(&self, bytes: &str) -> Value {
        self.expect(201, "PUT", &format!("files/{}", Hash::of(bytes)), bytes);
        json!({"$file": format!("sha256:{}", Hash::of(bytes))})
    }
}

fn line(id: &str, data: Value) -> Value {
    json!({"id": id, "type": "T", "data": data})
}

fn private(mut line: Value) -> Value {
    line["private"] = true.into();
    line
}

/// A shell with a signing key, whose root is a folder.
fn operator() -> Shell {
    let mut shell = Shell::new();
    let key = shell.ok("tlog keygen data.example.org").lines().next().unwrap().to_owned();
    shell.environment.extend([("ATTESTORY_SIGNING_KEY", key), ("ATTESTORY_ROOT", "root".into())]);
    shell
}

/// Makes a collection, and gives a write token for it.
fn add_collection(shell: &Shell, name: &str, flags: &str) -> String {
    shell.ok(&format!("collection add {name} {flags}"));
    shell.ok(&format!("token add {name} --write")).trim().into()
}

fn serve(shell: &Shell, flags: &str) -> Service {
    Service::start("/health", |port| {
        shell.command(&format!("serve --listen 127.0.0.1:{port} {flags}"))
    })
}

/// A server of one public collection, and its writer.
fn hosted() -> (Shell, Service, Caller) {
    let shell = operator();
    let (token, server) =
        (add_collection(&shell, "city/trees", ""), serve(&shell, "--root root --rate-limit 0"));
    let writer = Caller::new(&server, "city/trees", Some(&token));
    (shell, server, writer)
}

/// For what a server learns from the store, which takes it up to a second.
#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    assert!(
        (0..300).any(
            |_| holds() || (std::thread::sleep(std::time::Duration::from_millis(100)), false).1
        )
    );
}
