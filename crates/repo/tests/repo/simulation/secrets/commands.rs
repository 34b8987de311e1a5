//! The simulation's commands, each with the outcome that the model foretells for it.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use attestory_formats::{Input, Key, ReadOptions};
use attestory_repo::{
    Access, Author, Choice, Conflict, ConflictKind, Error, ImportOptions, MergeOptions,
    PublishOptions, PullOptions, Repo, Result, Scope, Subject, WithholdOptions,
};
use attestory_tree::Schema;
use fastrand::Rng;
use serde_json::json;

use super::model::{heard, logged, reason};
use super::people::{self, Cells, Marker, PEOPLE};
use super::{CONTRIBUTOR, ONE_TYPE, REMOTE, SHALLOW, SITE, World};
use crate::fixture::{at, repo_in};

/// The largest number that an enforced schema allows.
const MOST: u8 = 8;

#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    /// A snapshot with a few edits, and now and then another key, other columns or missing rows.
    Import(usize),
    /// A change to the type that one clone leaves out, with a new file.
    ImportOther(usize),
    /// An UPDATE, a DELETE or an INSERT.
    Sql(usize),
    /// Gives a column another name, and its first one back the next time.
    Rename(usize),
    Enforce(usize),
    RemoveType(usize),
    Hide(usize),
    Show(usize),
    ShowAll(usize),
    Withhold(usize),
    Revert(usize),
    Resolve(usize),
    Abort(usize),
    Gc(usize),
    Push(usize),
    Pull {
        into: usize,
        from: usize,
    },
    Publish(usize),
    /// A publish of the erasures alone.
    Erase(usize),
    BackUp,
    Restore,
    /// A new night's machine.
    CloneAgain,
}

pub(super) enum Foretold {
    Success,
    Refusal(fn(&Error) -> bool),
    /// Success or this refusal.
    Either(fn(&Error) -> bool),
}

type Run = Box<dyn FnOnce(&mut World) -> Result<()>>;

pub(super) struct Prepared {
    pub(super) run: Run,
    pub(super) foretold: Foretold,
    /// The people that the copy learns to be private, if its head moves.
    pub(super) private: BTreeSet<usize>,
    pub(super) detail: String,
}

impl Command {
    pub(super) fn random(rng: &mut Rng) -> Self {
        let (whole, owner, editor) =
            (rng.usize(..2), rng.usize(..=SHALLOW), rng.usize(..=CONTRIBUTOR));
        match rng.u8(..60) {
            0..13 => Self::Import(editor),
            13 => Self::ImportOther(whole),
            14 => Self::Enforce(owner),
            15 => Self::RemoveType(owner),
            16..19 => Self::Hide(editor),
            19..21 => Self::Show(owner),
            21 => Self::ShowAll(owner),
            22..25 => Self::Withhold(if rng.u8(..8) == 0 { owner } else { whole }),
            25 => Self::Revert(whole),
            26..32 => Self::Resolve(editor),
            32 => Self::Gc(rng.usize(..SITE)),
            33..39 => Self::Push(owner),
            39..46 => Self::Pull { into: owner, from: REMOTE },
            46 => Self::Pull { into: whole, from: 1 - whole },
            47..49 => Self::Pull { into: whole, from: CONTRIBUTOR },
            49 => Self::Pull { into: whole, from: SITE },
            50..52 => Self::Pull { into: CONTRIBUTOR, from: SITE },
            52..57 => Self::Publish(owner),
            57 => Self::Erase(owner),
            58 => [Self::BackUp, Self::Restore][rng.usize(..2)],
            _ => [Self::CloneAgain, Self::Abort(editor)][rng.usize(..2)],
        }
    }

    /// The copies that it can change. The first runs it.
    pub(super) fn copies(self) -> Vec<usize> {
        use Command::*;
        match self {
            Push(copy) => vec![copy, REMOTE],
            BackUp | Restore => vec![0],
            CloneAgain => vec![SHALLOW],
            Import(copy)
            | ImportOther(copy)
            | Sql(copy)
            | Rename(copy)
            | Enforce(copy)
            | RemoveType(copy)
            | Hide(copy)
            | Show(copy)
            | ShowAll(copy)
            | Withhold(copy)
            | Revert(copy)
            | Resolve(copy)
            | Abort(copy)
            | Gc(copy)
            | Pull { into: copy, .. }
            | Publish(copy)
            | Erase(copy) => vec![copy],
        }
    }

    pub(super) fn publisher(self) -> Option<usize> {
        if let Self::Publish(copy) | Self::Erase(copy) = self { Some(copy) } else { None }
    }

    pub(super) fn is_outside_the_product(self) -> bool {
        matches!(self, Self::BackUp | Self::Restore | Self::CloneAgain)
    }

    fn moves_the_head(self) -> bool {
        use Command::*;
        matches!(
            self,
            Import(_)
                | ImportOther(_)
                | Sql(_)
                | Rename(_)
                | Enforce(_)
                | RemoveType(_)
                | Hide(_)
                | Show(_)
                | ShowAll(_)
                | Revert(_)
                | Pull { .. }
        )
    }
}

thread_local! {
    /// What the current command says of new rows.
    pub(super) static NEW_ROWS: Cell<Option<Access>> = const { Cell::new(None) };
}

pub(super) fn author() -> Author {
    let mut author = Author::named("Tester");
    author.new_rows = NEW_ROWS.get();
    author
}

fn merge_options() -> MergeOptions {
    let mut options = MergeOptions::default();
    options.public_columns = true;
    options
}

pub(super) fn refused_if(is_refused: bool, is_expected: fn(&Error) -> bool) -> Foretold {
    if is_refused { Foretold::Refusal(is_expected) } else { Foretold::Success }
}

impl Prepared {
    pub(super) fn new<T>(repo: Repo, run: impl FnOnce(&Repo) -> Result<T> + 'static) -> Self {
        Self::on_world(move |_| run(&repo).map(drop))
    }

    fn on_world(run: impl FnOnce(&mut World) -> Result<()> + 'static) -> Self {
        Self {
            run: Box::new(run),
            foretold: Foretold::Success,
            private: BTreeSet::new(),
            detail: String::new(),
        }
    }
}

impl World {
    /// Gives `None` if the command has nothing to work on.
    pub(super) fn prepare(&mut self, command: Command) -> Option<Prepared> {
        let copy = command.copies()[0];
        let (repo, version) = (self.repo(copy), self.view(copy).head().unwrap().version);
        let (rows, description) = (people::rows(&version), version.description("t").ok());
        let pick = |rng: &mut Rng, is_fit: &dyn Fn(usize, &people::Held) -> bool| {
            let fit =
                rows.iter().filter(|(person, row)| **person < PEOPLE && is_fit(**person, row));
            rng.choice(Vec::from_iter(fit.map(|(&person, row)| (person, row.id.clone()))))
        };
        let mut prepared = match command {
            Command::Import(_) => self.import(copy),
            Command::ImportOther(_) => self.import_other(copy),
            Command::Sql(_) => self.edit_by_sql(copy, &description?)?,
            Command::Rename(_) => self.rename(copy, &description?)?,
            Command::Enforce(_) => {
                description?;
                let schema = Schema::new(json!({"properties": {"a": {"maximum": MOST}}})).unwrap();
                let mut all =
                    version.list_records("t", None).unwrap().filter_map(|it| it.unwrap().data);
                let foretold = refused_if(
                    all.any(|data| data.contains(&format!(r#""a":{}"#, MOST + 1))),
                    |it| matches!(it, Error::Refused(_)),
                );
                Prepared {
                    foretold,
                    ..Prepared::new(repo, move |repo| repo.set_schema("t", &schema, &author()))
                }
            }
            Command::RemoveType(_) => {
                description?;
                Prepared::new(repo, |repo| repo.remove_type("t", &author()))
            }
            Command::Hide(_) => {
                let (person, id) = pick(&mut self.rng, &|person, row| {
                    // Making a withheld id private would open it again.
                    !row.is_private && row.cells.is_some() && !self.model.hidden.contains(&person)
                })?;
                // Without a key, a merge can leave one person in two rows.
                description.filter(|it| it.key != Key::Keyless)?;
                self.model.hidden.insert(person);
                self.model.allowed.remove(&Marker::Secret(person));
                Prepared {
                    foretold: refused_if(copy == CONTRIBUTOR, |it| matches!(it, Error::PublicCopy)),
                    private: [person].into(),
                    detail: id.clone(),
                    ..Prepared::new(repo, move |repo| {
                        repo.set_record_access(Access::Private, "t", &[id], &author())
                    })
                }
            }
            Command::Show(_) => {
                let (person, id) = pick(&mut self.rng, &|_, row| row.is_private)?;
                description.filter(|it| it.key != Key::Keyless && !it.private)?;
                self.model.hidden.insert(person);
                self.model.allowed.insert(Marker::Secret(person));
                self.model.allowed.extend(
                    heard(&self.view(copy)).contains(&person).then_some(Marker::Late(person)),
                );
                Prepared {
                    detail: id.clone(),
                    ..Prepared::new(repo, move |repo| {
                        repo.set_record_access(Access::Public, "t", &[id], &author())
                    })
                }
            }
            Command::ShowAll(_) => {
                let is_renumbered = description?.key == people::new_numbers();
                for (&person, row) in rows.iter().filter(|(_, row)| row.is_private) {
                    self.model.hidden.insert(person);
                    self.model.allowed.insert(Marker::Secret(person));
                    self.model.shown_renumbered.extend(is_renumbered.then(|| row.id.clone()));
                }
                Prepared::new(repo, |repo| repo.set_type_access(Access::Public, "t", &author()))
            }
            Command::Withhold(_) => {
                let (person, id) =
                    pick(&mut self.rng, &|person, _| !self.model.withheld.contains(&person))?;
                // Under these keys, the person's other rows cannot be recognised.
                description
                    .filter(|it| ![Key::Keyless, people::new_numbers()].contains(&it.key))?;
                // A row that came under numbers of its own has no marker to look for.
                rows[&person].cells.as_ref().is_none_or(|it| it.text != "unmarked").then_some(())?;
                let stored = self.searcher.markers(&self.disks[copy]);
                assert!(stored.contains(&Marker::Early(person)), "the search cannot see {id}");
                let mut options = WithholdOptions::default();
                (options.local, options.author) = (true, author());
                let (detail, subject) = (id.clone(), Subject::Record { slug: "t".into(), id });
                // Rows that no link leads to are for a person to judge, and no one here can.
                let plan = repo_in(self.disks[copy].memory.clone())
                    .plan_withholding(std::slice::from_ref(&subject));
                plan.map_or(true, |it| it.candidates.is_empty()).then_some(())?;
                self.model.withheld.insert(person);
                Prepared {
                    foretold: refused_if(copy >= ONE_TYPE, |it| matches!(it, Error::NotHeld(_))),
                    detail,
                    ..Prepared::new(repo, move |repo| {
                        repo.withhold_all(&[subject], &reason(person), &options)
                    })
                }
            }
            Command::Revert(_) => {
                let view = self.view(copy);
                let commit = view.commits([self.head(copy)]).nth(self.rng.usize(..4))?.unwrap();
                let [parent] = commit.parents[..] else { return None };
                let is_known = |id| view.revision(id).is_ok();
                (is_known(commit.id) && is_known(parent)).then_some(())?;
                Prepared::new(repo, move |repo| {
                    repo.revert(&commit.id.to_string(), &merge_options(), &author())
                })
            }
            Command::Resolve(_) => self.resolve(copy)?,
            Command::Abort(_) => {
                self.merging[copy].as_ref()?;
                Prepared::new(repo, Repo::abort_merge)
            }
            Command::Gc(_) => Prepared::new(repo, Repo::gc),
            Command::Push(_) => {
                let (own, remote) = (self.head(copy), at(self.disks[REMOTE].clone()));
                let have_parted = self.heads[REMOTE].is_some_and(|other| {
                    !self.model.is_behind(other, own) && !self.model.is_behind(own, other)
                });
                Prepared {
                    foretold: refused_if(have_parted, |it| {
                        matches!(it, Error::WouldDropCommits { .. })
                    }),
                    ..Prepared::new(repo, move |repo| repo.push(&remote, &Default::default()))
                }
            }
            Command::Pull { from, .. } => {
                let (source, mut options) = (at(self.disks[from].clone()), PullOptions::default());
                options.merge = merge_options();
                // A site and its clones do not say who is private.
                let private = (from != SITE && from != CONTRIBUTOR)
                    .then(|| self.model.private_at(self.head(from)));
                // No one takes a contributor's word for an erasure, and its own pull may have
                // stopped before it stored the log's leaf.
                let has_unproven = from == CONTRIBUTOR
                    && !(&heard(&self.view(from)) - &logged(&self.view(from)))
                        .is_subset(&heard(&self.view(copy)));
                Prepared {
                    foretold: match has_unproven {
                        true => {
                            Foretold::Either(|it| it.to_string().contains("neither copy's log"))
                        }
                        false => Foretold::Success,
                    },
                    private: private.unwrap_or_default(),
                    ..Prepared::new(repo, move |repo| repo.pull(&source, &options, &author()))
                }
            }
            Command::Publish(_) | Command::Erase(_) => {
                self.publish(copy, matches!(command, Command::Erase(_)))
            }
            Command::BackUp => {
                (self.merging[0].is_none() && !self.has_strays[0]).then_some(())?;
                Prepared::on_world(|world| {
                    world.backup = world.disks[0].memory.files().clone();
                    Ok(())
                })
            }
            Command::Restore => Prepared::on_world(|world| {
                *world.disks[0].memory.files() = world.backup.clone();
                world.merging[0] = None;
                Ok(())
            }),
            Command::CloneAgain => Prepared::on_world(|world| {
                world.clone_afresh(SHALLOW);
                Ok(())
            }),
        };
        if command.moves_the_head() && self.merging[copy].is_some() {
            prepared.foretold = Foretold::Refusal(|it| matches!(it, Error::Merging));
            prepared.private.clear();
        }
        Some(prepared)
    }

    /// The cells that a copy writes for a person, with the markers for what it knows of them.
    pub(super) fn new_cells(&mut self, copy: usize, person: usize, old: Option<Cells>) -> Cells {
        let is_late = heard(&self.view(copy)).contains(&person);
        let is_secret =
            self.model.private_at(self.head(copy)).contains(&person) && copy != CONTRIBUTOR;
        let mut numbers = old.map_or([0; 2], |old| old.numbers);
        numbers[self.rng.usize(..2)] = self.rng.u8(..=MOST) + u8::from(self.rng.u8(..4) == 0);
        Cells {
            text: if is_late { Marker::Late(person) } else { Marker::Early(person) }
                .text(&mut self.rng),
            secret: if is_secret {
                Marker::Secret(person).text(&mut self.rng)
            } else {
                "none".into()
            },
            numbers,
        }
    }

    fn import(&mut self, copy: usize) -> Prepared {
        let version = self.view(copy).head().unwrap().version;
        let (mut held, description) = (people::rows(&version), version.description("t").ok());
        let (mut rows, mut detail) = (BTreeMap::new(), String::new());
        for person in people::everyone() {
            let old = held.remove(&person).and_then(|row| row.cells);
            let roll = if person < PEOPLE { self.rng.u8(..12) } else { u8::MAX };
            match old {
                _ if roll == 0 => detail += &format!("-{person} "),
                Some(old) if roll > 3 => drop(rows.insert(person, old)),
                old => {
                    rows.insert(person, self.new_cells(copy, person, old));
                    detail += &format!("{person} ");
                }
            }
        }
        let mut options = ImportOptions::default();
        (options.force, options.public_columns) = (true, true);
        let columns =
            |names: &[&str]| Key::Columns(names.iter().map(|&name| name.into()).collect());
        let keys = [
            columns(&["id"]),
            columns(&["code"]),
            columns(&["id"]),
            columns(&["code", "id"]),
            Key::Keyless,
        ];
        let is_keyless = description.as_ref().is_some_and(|it| it.key == Key::Keyless);
        if description.is_none() || is_keyless || self.rng.u8(..6) == 0 {
            options.read.key = self.rng.choice(keys);
        } else if self.renumbers && self.rng.u8(..3) == 0 {
            options.read.key = self.rng.choice([columns(&["id"]), people::new_numbers()]);
        }
        let had_extra =
            description.as_ref().is_some_and(|it| it.shape.columns().any(|name| name == "extra"));
        let key = options.read.key.as_ref().or(description.as_ref().map(|it| &it.key)).unwrap();
        let csv = people::csv(&rows, key, had_extra != (self.rng.u8(..10) == 0));
        // Once someone has said that a secret row is gone, it is for them to say when it is back.
        let is_new = |person: &usize| {
            options.read.key.is_some() || !people::rows(&version).contains_key(person)
        };
        if copy != CONTRIBUTOR
            && rows.keys().any(|it| is_new(it) && self.model.said_gone.contains(it))
        {
            NEW_ROWS.set(Some(Access::Private));
        }
        let is_enforced = description.is_some_and(|it| !it.inferred);
        Prepared {
            foretold: refused_if(
                is_enforced && rows.values().any(|it| it.numbers[0] > MOST),
                |it| matches!(it, Error::Refused(_)),
            ),
            detail: format!("{detail}{:?}", options.read.key),
            ..Prepared::new(self.repo(copy), move |repo| {
                repo.import(
                    &[Input::from_reader("t.csv", csv.as_bytes(), &options.read)?],
                    &options,
                    &author(),
                )
            })
        }
    }

    fn import_other(&mut self, copy: usize) -> Prepared {
        let (number, is_private) = (self.rng.u32(..), self.rng.u8(..3) == 0);
        self.model.private_others.extend(is_private.then(|| format!("r{}", number % 3)));
        Prepared::new(self.repo(copy), move |repo| {
            let mut file = tempfile::tempfile().unwrap();
            write!(file, "A scan, number {number}").unwrap();
            let file = repo.hash_file("scan", file)?;
            let data = json!({"scan": {"$file": format!("sha256:{}", file.hash)}});
            let line = json!({"id": format!("r{}", number % 3), "type": "u", "data": data, "private": is_private});
            repo.add_files(&[file], &author())?;
            let (line, mut options) = (line.to_string(), ImportOptions::default());
            NEW_ROWS.set(Some(Access::Public));
            (options.update, options.public_columns) = (true, true);
            repo.import(
                &[Input::from_reader("u.ndjson", line.as_bytes(), &ReadOptions::default())?],
                &options,
                &author(),
            )
        })
    }

    /// Chooses a side for all that is open, or now and then supplies one record.
    fn resolve(&mut self, copy: usize) -> Option<Prepared> {
        self.merging[copy].as_ref()?;
        let mut open = Vec::<Conflict>::new();
        let listed = self.repo(copy).conflicts(|conflict| {
            open.push(conflict);
            Ok(())
        });
        listed.unwrap();
        let side = if self.rng.bool() { Choice::Ours } else { Choice::Theirs };
        let scope = |it: &Conflict| Scope::Record(it.slug.clone().unwrap(), it.id.clone().unwrap());
        let invalid = open.iter().filter(|it| it.kind == ConflictKind::Invalid);
        let mut chosen = BTreeMap::from_iter(invalid.map(|it| (scope(it), Choice::Remove)));
        let of_record = open.iter().find(|it| {
            it.kind == ConflictKind::Record
                && it.ours.as_ref().is_some_and(|it| it["code"].is_string())
        });
        if let Some(conflict) =
            of_record.filter(|it| self.rng.u8(..3) == 0 && it.id.as_ref().unwrap().contains('x'))
        {
            let mut data = conflict.ours.clone().unwrap();
            let person = data["id"].as_str().unwrap()[2..].parse().unwrap();
            if !self.model.withheld.contains(&person) {
                data["text"] = self.new_cells(copy, person, None).text.into();
                chosen.insert(scope(conflict), Choice::Record { data, private: false });
            }
        } else if chosen.is_empty() {
            chosen.extend((!open.is_empty()).then_some((Scope::All, side)));
        }
        let detail = format!(
            "{chosen:?} for {:?}",
            Vec::from_iter(open.iter().take(3).map(ToString::to_string))
        );
        Some(Prepared {
            detail,
            ..Prepared::new(self.repo(copy), move |repo| repo.resolve(&chosen, &author()))
        })
    }

    fn publish(&mut self, copy: usize, no_release: bool) -> Prepared {
        let (view, mut options) = (self.view(copy), PublishOptions::default());
        (options.site, options.no_release, options.downloads) =
            (Some(at(self.disks[SITE].clone())), no_release, Some(true));
        options.author = author();
        let foretold = match self.released {
            Some(last) if view.commit(last).is_err() => {
                Foretold::Refusal(|it| matches!(it, Error::Behind { .. }))
            }
            Some(last) => {
                let is_same = self.model.version_of(last) == view.head().unwrap().version.hash();
                let is_refused =
                    !(no_release || is_same || self.model.is_behind(last, self.head(copy)));
                refused_if(is_refused, |it| matches!(it, Error::Diverged { .. }))
            }
            None => Foretold::Success,
        };
        Prepared { foretold, ..Prepared::new(self.repo(copy), move |repo| repo.publish(&options)) }
    }
}
