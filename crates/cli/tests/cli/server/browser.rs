//! The pages in headless Chromium, through WebDriver. Screenshots go to `target/tmp/screenshots`.

use std::fs;
use std::process::Command;

use base64::Engine;
use serde_json::{Value, json};

use super::{Caller, add_collection, eventually, hosted, line};
use crate::services::Service;

struct Browser {
    driver: Caller,
    session: String,
    look: &'static str,
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.driver.try_call("DELETE", &self.session, "");
    }
}

impl Browser {
    fn open(driver: &Service, look: &'static str, width: u32, is_dark: bool) -> Self {
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ];
        let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
        arguments.extend(is_root.then_some("--no-sandbox"));
        let options = json!({"args": arguments, "mobileEmulation": {"deviceMetrics": {"width": width, "height": 900, "pixelRatio": 1, "touch": false}}});
        let driver = Caller::new(driver.port, "", None);
        let session = driver.expect(
            200,
            "POST",
            "/session",
            json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}}).to_string(),
        );
        let browser = Self {
            driver,
            session: format!("/session/{}", session["value"]["sessionId"].as_str().unwrap()),
            look,
        };
        browser.devtools("Emulation.setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": if is_dark { "dark" } else { "light" }}]}));
        browser
    }

    fn send(&self, command: &str, body: Value) -> Value {
        self.driver.expect(200, "POST", &format!("{}/{command}", self.session), body.to_string())["value"].take()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.send("goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.send("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    fn act(&self, using: &str, selector: &str, action: &str, body: Value) {
        let element = self.send("element", json!({"using": using, "value": selector}));
        self.send(
            &format!(
                "element/{}/{action}",
                element.as_object().unwrap().values().next().unwrap().as_str().unwrap()
            ),
            body,
        );
    }

    fn follow(&self, link: &str) {
        self.act("partial link text", link, "click", json!({}));
    }

    /// The page has this text, fits the window's width, and has loaded and run nothing.
    #[track_caller]
    fn sees(&self, page: &str, text: &str) {
        eventually(|| self.evaluate("document.body.innerText").as_str().unwrap().contains(text));
        let faults = "[document.documentElement.scrollWidth > screen.width, performance.getEntriesByType('resource').length, document.querySelectorAll('img, iframe').length]";
        assert_eq!(self.evaluate(faults), json!([false, 0, 0]), "{page}, {}", self.look);
        let clip = self.evaluate("{x: 0, y: 0, width: innerWidth, height: Math.min(1700, document.body.scrollHeight), scale: 1}");
        let shot = self.devtools(
            "Page.captureScreenshot",
            json!({"captureBeyondViewport": true, "clip": clip}),
        );
        let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        fs::create_dir_all(&folder).unwrap();
        fs::write(
            folder.join(format!("{page}-{}.png", self.look)),
            base64::prelude::BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap(),
        )
        .unwrap();
    }
}

fn tree(n: usize, growth: usize) -> Value {
    let species = [
        "Quercus robur",
        "Tilia cordata",
        "Platanus × hispanica",
        "Betula pendula",
        "Acer campestre",
    ][n % 5];
    let street = ["Mill Lane", "Station Road", "Orchard Way", "The Green"][n / 3 % 4];
    let data = json!({"species": species, "street": street, "planted": 1950 + n * 7 % 70, "height_m": (40 + n * 37 % 190 + growth) as f64 / 10.0, "protected": n.is_multiple_of(7)});
    json!({"id": format!("T{n:04}"), "type": "trees", "data": data})
}

#[test]
#[ignore = "needs Chromium and ChromeDriver"]
fn a_reader_browses_from_the_collections_to_a_proof() {
    let (shell, server, writer) = hosted();
    let metadata = json!({
        "name": "Street trees", "description": "An invented register of the trees in a town's streets.", "licence": "CC0-1.0",
        "readme": "Each tree is surveyed **once a year**. Heights are in metres, and `protected` marks a preservation order.",
    });
    let schemas = json!({"trees": {"x-attestory": {"columns": ["species", "street", "planted", "height_m", "protected"]}}});
    writer.push(
        &json!({"schemas": schemas, "metadata": metadata, "message": "The first survey"}),
        &Vec::from_iter((0..900).map(|n| tree(n, 0))),
    );
    writer.push(
        &json!({"message": "The east side"}),
        &Vec::from_iter((900..1300).map(|n| tree(n, 0))),
    );
    let felled = [3, 58].map(|n| json!({"type": "trees", "id": format!("T{n:04}")}));
    writer.push(
        &json!({}),
        &Vec::from_iter(
            [12, 41, 77, 120, 1300, 1301].map(|n| tree(n, 6)).into_iter().chain(felled),
        ),
    );
    let markup = "<img src=x onerror=alert(1)>";
    let other =
        Caller::new(server.port, "city/benches", Some(&add_collection(&shell, "city/benches", "")));
    other.push(
        &json!({"schemas": {"T": {}}, "metadata": {"readme": markup}, "message": markup}),
        &[line(markup, json!({markup: markup}))],
    );
    let site =
        shell.path(&format!("root/{}/site/index.html", writer.json("")["id"].as_str().unwrap()));

    let driver = Service::start("/status", |port| {
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}"));
        command
    });
    for (look, width, is_dark) in
        [("light", 1100, false), ("dark", 1100, true), ("phone", 375, false)]
    {
        let browser = Browser::open(&driver, look, width, is_dark);
        browser.send("url", json!({"url": writer.server}));
        browser.sees("collections", "1,300 records");
        assert_eq!(
            browser.evaluate("getComputedStyle(document.body).backgroundColor")
                == "rgb(23, 25, 27)",
            is_dark
        );
        browser.follow("Street trees");
        browser.sees("collection", "Cite this release");
        browser.follow("See what v1.2.0 changed");
        browser.sees("changes", "2 added, 2 removed, 4 changed");
        assert_eq!(
            browser.evaluate("document.querySelector('.marked:has(del + ins)').innerText"),
            "10.4 11"
        );
        browser.follow("T0041");
        browser.sees("record", "History");
        let proof = browser.evaluate("document.querySelector('a.button').getAttribute('href')");
        shell.write("proof.json", writer.stranger().get(proof.as_str().unwrap()).bytes);
        shell.ok(&format!(
            "verify proof.json --key {}",
            writer.json("")["verifierKey"].as_str().unwrap()
        ));
        browser.act("link text", "trees", "click", json!({}));
        browser.follow("Next");
        browser.sees("records", "Records 51 to 100 of 1,300");
        browser.act("css selector", "input", "value", json!({"text": "T0058\n"}));
        browser.sees("jump", "No record has the id “T0058”");
        for path in ["", "/releases/latest/changes", "/releases/latest/records/T"] {
            browser.send("url", json!({"url": format!("{}/city/benches{path}", writer.server)}));
            browser.sees("markup", markup);
        }
        browser.follow("<img");
        browser.sees("markup", "A record of T");
        browser.send("url", json!({"url": format!("file://{}", site.display())}));
        browser.sees("site", "attestory clone");
    }
}
