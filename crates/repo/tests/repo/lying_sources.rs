//! Whatever a source does to its files, a clone has the right records or is refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use attestory_repo::{CloneOptions, Repo, Result};
use attestory_store::storage::{Call, Fault, Faulty, Memory, Storage};
use attestory_tree::Hash;
use attestory_tree::json::canonical;
use serde_json::{Value, json};

use crate::fixture::{at, copy_of, export, new_repo, numbered_rows, publish, signer, update};

fn clone_into(storage: &Memory, source: impl Storage + 'static) -> Result<Repo> {
    let (repo, mut options) =
        (Repo::in_storage(Arc::new(storage.clone())), CloneOptions::default());
    (options.key, options.drafts) = (Some(signer().verifier()), true);
    repo.become_clone(&at(source), &options).map(|_| repo)
}

/// A site, a remote and an Underlay repository of two releases, and those releases' records.
fn sources() -> ([Memory; 3], [String; 2]) {
    let ((repo, _), sources) = (new_repo(), <[Memory; 3]>::default());
    for csv in [numbered_rows(2500), "id,n\nr7,70\nnew,1\n".into()] {
        update(&repo, &csv);
        publish(&repo, sources[0].clone()).unwrap();
    }
    repo.push(&at(sources[1].clone()), &Default::default()).unwrap();
    let view = repo.view().unwrap();
    view.export_underlay(&at(sources[2].clone()), None, false).unwrap();
    (sources, ["v1.0.0", "v1.1.0"].map(|rev| export(&view, rev).unwrap()))
}

/// Says whether the clone was refused.
fn try_clone(source: Memory, truth: &[String; 2], lie: &str) -> bool {
    let storage = Memory::default();
    let Ok(repo) = clone_into(&storage, source) else {
        let head = Repo::in_storage(Arc::new(storage)).view().and_then(|view| view.head());
        assert!(head.is_err(), "{lie}: a branch moved");
        return true;
    };
    let view = repo.view().unwrap();
    assert!(["v1.0.0", "HEAD"].map(|rev| export(&view, rev).unwrap()) == *truth, "{lie}");
    assert_eq!(repo.fsck().unwrap().problems, [""; 0], "{lie}");
    false
}

#[test]
fn no_altered_file_gives_a_wrong_record() {
    let (sources, truth) = sources();
    for source in sources {
        assert!(!try_clone(copy_of(&source), &truth, "no lie"));
        let (files, mut refusals) = (source.files().clone(), 0);
        for (path, bytes) in &files {
            let flipped = |at: usize| {
                Vec::from_iter(bytes.iter().enumerate().map(|(n, byte)| byte ^ u8::from(n == at)))
            };
            let folder = path.split('/').next().unwrap();
            let swapped = files
                .iter()
                .filter(|(other, _)| *other != path && other.starts_with(folder))
                .take(2);
            let lies = [
                None,
                Some(Vec::new()),
                Some(bytes[..bytes.len() / 2].into()),
                Some([&bytes[..], &[b' '; 2 << 20]].concat()),
            ]
            .into_iter()
            .chain((0..6).map(|part| Some(flipped(part * (bytes.len() - 1) / 5))))
            .chain(swapped.map(|(_, other)| Some(other.clone())));
            for (number, lie) in lies.enumerate() {
                let liar = copy_of(&source);
                liar.files().remove(path);
                liar.files().extend(lie.map(|bytes| (path.clone(), bytes)));
                refusals += usize::from(try_clone(liar, &truth, &format!("{path}, lie {number}")));
            }
        }
        assert!(refusals > 3 * files.len(), "{refusals}");
    }
}

#[test]
fn a_state_with_hostile_names_or_sizes_is_refused() {
    let ([site, remote, _], truth) = sources();
    let head = |remote: &Memory| {
        serde_json::from_slice::<Value>(&remote.files()["state"]).unwrap()["refs"]["branches"]["main"].clone()
    };
    for (source, pointer, value) in [
        (&site, "/layers/0/segments/0/name", json!("../../outside")),
        (&site, "/layers/0/index/0", json!("/etc/passwd")),
        (&site, "/layers/0/entries", json!(1_u64 << 52)),
        (&site, "/layers/0/segments/0/bytes", json!(1_u64 << 52)),
        (&site, "/layers", json!([])),
        (&remote, "/refs/branches", json!({"../\u{1b}[2J": head(&remote)})),
        (&remote, "/refs/branches/main", json!(Hash::of("no such commit"))),
        (&remote, "/refs/logSize", json!(1_u64 << 52)),
        (&remote, "/refs/collection", json!("../../outside")),
    ] {
        let liar = copy_of(source);
        let mut state: Value = serde_json::from_slice(&liar.files()["state"]).unwrap();
        *state.pointer_mut(pointer).unwrap() = value;
        state.as_object_mut().unwrap().remove("checksum");
        state["checksum"] = format!("{:.16}", Hash::of(canonical(&state))).into();
        liar.files().insert("state".into(), state.to_string().into());
        assert!(try_clone(liar, &truth, pointer), "{pointer}");
    }
}

#[test]
fn an_interrupted_clone_goes_on_from_where_it_stopped() {
    let ((repo, _), site, storage) = (new_repo(), Memory::default(), Memory::default());
    let filler = "x".repeat(4000);
    update(
        &repo,
        &(0..30_000).fold("id,text\n".into(), |csv: String, n| csv + &format!("r{n},{filler}\n")),
    );
    publish(&repo, site.clone()).unwrap();
    // With `breaks`, the link goes down as soon as the clone has any records.
    let count_reads = |storage: &Memory, breaks: bool| {
        let (reads, watched) = (Arc::new(AtomicUsize::new(0)), storage.clone());
        let counted = reads.clone();
        let link = move |_: Call, _: &str| {
            counted.fetch_add(1, SeqCst);
            (breaks && watched.files().len() > 2).then_some(Fault::Refused)
        };
        (clone_into(storage, Faulty::new(site.clone(), link)), reads.load(SeqCst))
    };
    let (_, whole) = count_reads(&Memory::default(), false);
    assert!(count_reads(&storage, true).0.is_err());
    let (clone, rest) = count_reads(&storage, false);
    assert!(rest < whole * 2 / 3, "{rest} of {whole}");
    assert_eq!(clone.unwrap().fsck().unwrap().problems, [""; 0]);
}
