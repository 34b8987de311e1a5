//! Real servers on loopback, for the tests that `.ci/run` runs with `--include-ignored`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use crate::shell::Shell;

/// A process that listens on a port until it is dropped.
pub(crate) struct Service {
    pub(crate) process: Child,
    pub(crate) port: u16,
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// The start of the status line of a GET.
pub(crate) fn get(port: u16, path: &str) -> std::io::Result<String> {
    let (mut stream, mut response) = (TcpStream::connect(("127.0.0.1", port))?, Vec::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")?;
    stream.take(15).read_to_end(&mut response).map(|_| String::from_utf8_lossy(&response).into())
}

impl Service {
    /// Starts the command for a free port, and waits until `path` answers.
    pub(crate) fn start(path: &str, command: impl FnOnce(u16) -> Command) -> Self {
        Self::start_with(path, Stdio::null(), command)
    }

    /// The same, with its standard error in the file `log`.
    pub(crate) fn start_logging(
        path: &str,
        log: &Path,
        command: impl FnOnce(u16) -> Command,
    ) -> Self {
        Self::start_with(path, fs::File::create(log).unwrap().into(), command)
    }

    fn start_with(path: &str, errors: Stdio, command: impl FnOnce(u16) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let service = Self {
            process: command(port).stdout(Stdio::null()).stderr(errors).spawn().unwrap(),
            port,
        };
        let is_ready = || get(port, path).is_ok_and(|response| response.contains(" 200 OK"));
        assert!(
            (0..600).any(|_| is_ready() || (thread::sleep(Duration::from_millis(100)), false).1),
            "it did not start"
        );
        service
    }

    /// MinIO, with a bucket called `bucket`, which the shell's commands then use.
    pub(crate) fn minio(shell: &mut Shell) -> Self {
        fs::create_dir_all(shell.path("minio/bucket")).unwrap();
        let minio = Self::start("/minio/health/cluster", |port| {
            let mut command = Command::new("minio");
            command.args(["server", "--address", &format!("127.0.0.1:{port}"), "--certs-dir"]);
            command.args([shell.path("certs"), shell.path("minio")]);
            command.envs(
                ["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"]
                    .map(|name| (name, "off")),
            );
            command.env("MINIO_ROOT_USER", "tester").env("MINIO_ROOT_PASSWORD", "only-for-tests");
            command
        });
        shell.environment.extend([
            ("AWS_ACCESS_KEY_ID", "tester".into()),
            ("AWS_SECRET_ACCESS_KEY", "only-for-tests".into()),
        ]);
        use_endpoint(shell, minio.port);
        minio
    }

    /// nginx, serving the shell's folder with these directives.
    pub(crate) fn nginx(shell: &Shell, directives: &str) -> Self {
        Self::start("/ready", |port| {
            let root = shell.path("").display().to_string();
            let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
                .map(|it| format!("{it}_temp_path {root};"))
                .concat();
            let server = format!(
                "listen 127.0.0.1:{port}; root {root}; {directives} location = /ready {{ return 200; }}"
            );
            let name = format!("nginx-{port}.conf");
            shell.write(&name, format!(
                "daemon off; master_process off; pid {root}{port}.pid; events {{}} http {{ access_log off; {temporary} server {{ {server} }} }}"
            ));
            let mut command = Command::new("nginx");
            command.args(["-e", "stderr", "-c"]).arg(shell.path(&name));
            command
        })
    }
}

pub(crate) fn use_endpoint(shell: &mut Shell, port: u16) {
    shell.environment.push(("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")));
}

/// A proxy to `port` that answers every fourth PUT with an error, after it has been carried out.
/// Gives its own port, and the count of PUTs.
pub(crate) fn proxy_that_loses_replies(port: u16) -> (u16, Arc<AtomicUsize>) {
    let (listener, puts) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let result = (listener.local_addr().unwrap().port(), puts.clone());
    fn pump(
        mut from: TcpStream,
        mut to: TcpStream,
        inspect: impl Fn(&[u8]) -> Option<&'static [u8]> + Send + 'static,
    ) {
        thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                let instead = inspect(&buffer[..count]);
                if to.write_all(instead.unwrap_or(&buffer[..count])).is_err() || instead.is_some() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, puts) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), puts.clone());
            let is_doomed = Arc::new(AtomicBool::new(false));
            let doom = is_doomed.clone();
            pump(client.try_clone().unwrap(), server.try_clone().unwrap(), move |request| {
                doom.fetch_or(
                    request.starts_with(b"PUT ") && puts.fetch_add(1, SeqCst) % 4 == 3,
                    SeqCst,
                );
                None
            });
            let failure = b"HTTP/1.1 500 Internal Server Error\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
            pump(server, client, move |_| is_doomed.load(SeqCst).then_some(failure));
        }
    });
    result
}
