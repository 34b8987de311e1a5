//! Hosts that speak S3 in their own ways, each as a mock on loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use attestory_tree::Hash;

use crate::services::use_endpoint;
use crate::shell::Shell;

#[derive(Clone, Copy, Default, PartialEq)]
enum Quirk {
    #[default]
    None,
    /// Ceph and DigitalOcean Spaces.
    WantsBareTags,
    /// Backblaze B2.
    HasNoConditions,
    RefusesEveryTag,
    IgnoresTags,
    /// S3, while another conditional write is under way.
    ConflictsOnce,
    CutsOnce,
    /// It leaves one request unanswered, with the connection open.
    StallsOnce,
    /// S3, to whoever may not list the bucket.
    ForbidsMissingFiles,
}

#[derive(Default)]
struct Host {
    quirk: Quirk,
    files: BTreeMap<String, Vec<u8>>,
    refused_puts: usize,
    authorization: String,
    stalled: Option<TcpStream>,
}

type Headers = BTreeMap<String, String>;

fn tag_of(bytes: &[u8]) -> String {
    format!("\"{:.32}\"", Hash::of(bytes))
}

impl Host {
    /// The status of a PUT, or none if the connection is cut after it.
    fn put(&mut self, key: &str, headers: &Headers, body: Vec<u8>) -> Option<u16> {
        let (tag, wanted) = (self.files.get(key).map(|it| tag_of(it)), headers.get("if-match"));
        let is_creation = headers.contains_key("if-none-match");
        let is_met = match self.quirk {
            Quirk::HasNoConditions if is_creation || wanted.is_some() => return Some(501),
            _ if wanted.is_none() => !is_creation || tag.is_none(),
            Quirk::WantsBareTags => wanted == tag.map(|it| it.replace('"', "")).as_ref(),
            Quirk::RefusesEveryTag => false,
            Quirk::IgnoresTags => true,
            _ => wanted == tag.as_ref(),
        };
        if !is_met {
            self.refused_puts += 1;
            return Some(412);
        }
        let is_once =
            wanted.is_some() && matches!(self.quirk, Quirk::ConflictsOnce | Quirk::CutsOnce);
        let once = is_once.then(|| std::mem::take(&mut self.quirk));
        if once == Some(Quirk::ConflictsOnce) {
            return Some(409);
        }
        self.files.insert(key.into(), body);
        once.is_none().then_some(200)
    }

    fn list(&self, query: &str) -> Vec<u8> {
        let prefix =
            query.split('&').find_map(|it| it.strip_prefix("prefix=")).unwrap().replace("%2F", "/");
        let entry = |key: &String| {
            Some(match key.strip_prefix(&prefix)?.split_once('/') {
                Some((folder, _)) => {
                    format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>")
                }
                None => format!(
                    "<Contents><Key>{key}</Key><Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
                ),
            })
        };
        let entries = String::from_iter(BTreeSet::from_iter(self.files.keys().filter_map(entry)));
        format!("<ListBucketResult>{entries}</ListBucketResult>").into()
    }

    fn answer(&mut self, stream: &mut TcpStream) -> Option<()> {
        let mut reader = BufReader::new(&*stream);
        let head = Vec::from_iter(
            (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()),
        );
        let [method, target, _] = Vec::from_iter(head.first()?.split(' '))[..] else { return None };
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers =
            Headers::from_iter(headers.map(|(name, value)| (name.to_lowercase(), value.into())));
        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        self.authorization = headers.get("authorization").cloned().unwrap_or_default();

        if self.quirk == Quirk::StallsOnce {
            (self.quirk, self.stalled) = (Quirk::None, stream.try_clone().ok());
            return None;
        }
        let (key, mut more) = (target.trim_start_matches("/bucket/"), String::new());
        let (status, body) = match (method, target.split_once('?'), self.files.get(key).cloned()) {
            ("PUT", ..) => (self.put(key, &headers, body)?, Vec::new()),
            ("DELETE", ..) => {
                self.files.remove(key);
                (204, Vec::new())
            }
            (_, Some((_, query)), _) => (200, self.list(query)),
            (.., None) if self.quirk == Quirk::ForbidsMissingFiles => (403, Vec::new()),
            (.., None) => (404, Vec::new()),
            (.., Some(file)) => match headers.get("range").and_then(|it| it[6..].split_once('-')) {
                Some((first, last)) => {
                    let (first, last) =
                        (first.parse().unwrap(), (file.len() - 1).min(last.parse().unwrap()));
                    more = format!("Content-Range: bytes {first}-{last}/{}\r\n", file.len());
                    (206, file[first..=last].to_vec())
                }
                None => (200, file),
            },
        };
        let (tag, length) =
            (self.files.get(key).map_or("\"\"".into(), |it| tag_of(it)), body.len());
        let time = "Thu, 01 Jan 2026 00:00:00 GMT";
        write!(stream, "HTTP/1.1 {status} \r\nConnection: close\r\nETag: {tag}\r\nLast-Modified: {time}\r\nContent-Length: {length}\r\n{more}\r\n").ok()?;
        stream.write_all(if method == "HEAD" { &[] } else { &body }).ok()
    }
}

/// A data set with one commit, and a bucket for it. Its keys are in the environment.
fn with_host(quirk: Quirk) -> (Shell, Arc<Mutex<Host>>) {
    let (mut shell, listener) = (Shell::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    use_endpoint(&mut shell, listener.local_addr().unwrap().port());
    shell
        .environment
        .extend([("AWS_ACCESS_KEY_ID", "id".into()), ("AWS_SECRET_ACCESS_KEY", "secret".into())]);
    let host = Arc::new(Mutex::new(Host { quirk, ..Host::default() }));
    let served = host.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            served.lock().unwrap().answer(&mut stream);
        }
    });
    shell.import("id,n\na,1\n");
    (shell, host)
}

const PUBLISH: &str = "publish s3://bucket/site";
const GET: &str = "get t a --from s3://bucket/site";

#[test]
fn a_release_goes_through_bare_tags_a_conflict_and_a_cut_connection() {
    for quirk in [Quirk::WantsBareTags, Quirk::ConflictsOnce, Quirk::CutsOnce] {
        let (shell, host) = with_host(quirk);
        shell.ok(PUBLISH);
        host.lock().unwrap().quirk = quirk;
        host.lock().unwrap().refused_puts = 0;
        shell.import("id,n\na,22\n");
        assert!(shell.ok(PUBLISH).starts_with("Published v1.1.0"));
        assert!(host.lock().unwrap().refused_puts <= 2);
        assert!(shell.ok(GET).contains("22"));
    }
}

#[test]
fn a_host_whose_conditional_writes_do_not_work_is_refused_with_the_cause() {
    for (quirk, cause) in [
        (Quirk::HasNoConditions, "has no conditional writes"),
        (Quirk::IgnoresTags, "ignores conditional writes"),
        (Quirk::RefusesEveryTag, "refuses a conditional write, though the file has not changed"),
    ] {
        let (shell, host) = with_host(quirk);
        if quirk == Quirk::RefusesEveryTag {
            // A first publish only makes new files.
            shell.ok(PUBLISH);
            shell.import("id,n\na,2\n");
        }
        let refusal = shell.ends_with(2, PUBLISH);
        assert!(refusal.contains(cause), "{refusal}");
        assert!(host.lock().unwrap().refused_puts < 10);
    }
}

#[test]
fn to_an_anonymous_reader_a_forbidden_file_is_a_missing_one() {
    let (mut shell, host) = with_host(Quirk::None);
    shell.ok(PUBLISH);
    host.lock().unwrap().quirk = Quirk::ForbidsMissingFiles;
    assert!(shell.ends_with(2, &format!("{GET}-other")).contains("access is denied"));
    shell.environment.push(("AWS_SKIP_SIGNATURE", "true".into()));
    shell.ok(GET);
    assert!(shell.refused(&format!("{GET}-other")).contains("there is no site"));
}

#[test]
fn a_pasted_key_is_trimmed_and_a_malformed_setting_is_named() {
    let (mut shell, host) = with_host(Quirk::None);
    shell.environment.push(("AWS_ACCESS_KEY_ID", "pasted\n".into()));
    shell.ok(PUBLISH);
    assert!(host.lock().unwrap().authorization.contains("Credential=pasted/"));
    for (name, value) in [
        ("AWS_ENDPOINT_URL", "127.0.0.1:9"),
        ("AWS_ACCESS_KEY_ID", "two\nlines"),
        ("AWS_REGION", "eu west"),
    ] {
        shell.environment.push((name, value.into()));
        assert!(shell.ends_with(2, GET).contains(name));
        shell.environment.pop();
    }
}

#[test]
fn keys_and_a_region_come_from_a_profile() {
    let (mut shell, host) = with_host(Quirk::None);
    shell.environment.retain(|(name, _)| !name.contains("KEY"));
    shell.environment.push(("HOME", shell.path("").display().to_string()));
    std::fs::create_dir(shell.path(".aws")).unwrap();
    let keys = |id| format!("aws_access_key_id = {id}\r\naws_secret_access_key = a/b+c=\r\n");
    shell.write(
        ".aws/credentials",
        format!("[default]\r\n{}\r\n# Ours.\r\n[city]\r\n{}", keys("usual"), keys("city")),
    );
    shell.write(".aws/config", "[profile city]\ns3 =\n  max_queue_size = 9\nregion = eu-north-1\n[profile staff]\nsso_session = a\n");
    shell.ok(PUBLISH);
    assert!(host.lock().unwrap().authorization.contains("Credential=usual/"));
    shell.environment.push(("AWS_PROFILE", "city".into()));
    shell.ok(GET);
    let seen = host.lock().unwrap().authorization.clone();
    assert!(seen.contains("Credential=city/") && seen.contains("/eu-north-1/"), "{seen}");
    shell.environment.push(("AWS_PROFILE", "staff".into()));
    assert!(shell.ends_with(2, GET).contains("aws configure export-credentials"));
}

#[test]
#[ignore = "waits for a time-out of 30 seconds"]
fn a_read_that_stalls_is_reported_and_tried_again() {
    let (shell, host) = with_host(Quirk::None);
    shell.ok(PUBLISH);
    host.lock().unwrap().quirk = Quirk::StallsOnce;
    assert!(shell.ends_with(0, GET).contains("note: still waiting for s3://bucket/site/"));
    assert!(host.lock().unwrap().stalled.is_some());
}
