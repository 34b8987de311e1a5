//! Sources at `http` addresses, from a host that plays a script.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::shell::Shell;

const TABLE: &str = "id,n\na,1\nb,2\n";

/// Gives each connection the next of the replies, and then the last one again.
fn host(replies: &[String]) -> String {
    let (listener, replies) = (TcpListener::bind("127.0.0.1:0").unwrap(), replies.to_vec());
    let address =
        format!("http://user:PASSWORD@{}/data/t.csv?token=SECRET", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (number, mut stream) in listener.incoming().flatten().enumerate() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = stream.write_all(replies[number.min(replies.len() - 1)].as_bytes());
        }
    });
    address
}

fn reply(status: &str, header: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nConnection: close\r\n{header}\r\n\r\n{body}")
}

fn sized(body: &str) -> String {
    reply("200 OK", &format!("Content-Length: {}", TABLE.len()), body)
}

#[test]
fn a_download_follows_redirects_and_starts_again_until_it_is_whole() {
    let (shell, moved) =
        (Shell::new(), reply("302 Found", "Location: /blob/1\r\nContent-Length: 0", ""));
    let busy = reply("503 Busy", "Retry-After: 0\r\nContent-Length: 0", "");
    shell.ok(&format!("import {}", host(&[busy, sized("id,n\na,9\n"), moved, sized(TABLE)])));
    assert_eq!(shell.ok("export --type t --format csv"), TABLE);
    assert!(!shell.has(".attestory", "SECRET") && !shell.has(".attestory", "PASSWORD"));
}

#[test]
fn a_download_that_is_or_may_be_cut_is_never_committed() {
    let shell = Shell::new();
    let before = shell.version();
    let replies = [
        sized("id,n\na,1\n"),
        reply("200 OK", "Transfer-Encoding: chunked", "9\r\nid,n\na,1\n\r\n"),
        reply("200 OK", "Server: old", "id,n\na,1\n"),
        reply("404 Not Found", "Content-Length: 9", "id,n\na,1\n"),
    ];
    for reply in replies {
        let output = shell.run(&format!("import {}", host(&[reply])));
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains("/data/t.csv"), "{message}");
        assert!(!message.contains("SECRET") && !message.contains("PASSWORD"), "{message}");
    }
    assert_eq!(shell.version(), before);
    shell.ok(&format!(
        "import {} --format json",
        host(&[reply("200 OK", "Server: old", r#"[{"id":"a"}]"#)])
    ));
}
