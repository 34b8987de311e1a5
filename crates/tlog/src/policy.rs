//! Which logs and witnesses to trust (C2SP tlog-policy).

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use crate::text::decimal;
use crate::{Error, Note, Result, TreeHead, Verifier};

/// The logs whose checkpoints count, and the witnesses that must have cosigned them.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    logs: Vec<Verifier>,
    witnesses: Vec<PolicyWitness>,
    /// In order of definition, so each group comes after its members.
    rules: Vec<Rule>,
    quorum: Option<usize>,
}

/// A witness that a [`Policy`] lists.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PolicyWitness {
    /// What the policy calls it.
    pub name: String,
    /// Its cosignature key.
    pub key: Verifier,
    /// Where it takes checkpoints.
    pub url: Option<String>,
}

#[derive(Clone, Debug)]
enum Rule {
    Witness(usize),
    Group { threshold: usize, members: Vec<usize> },
}

/// A checkpoint that meets a [`Policy`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verified {
    /// The key that signed it, whose name is the origin.
    pub log: Verifier,
    /// Its size and root.
    pub head: TreeHead,
    /// The policy's witnesses that cosigned it, by name.
    pub witnesses: Vec<String>,
}

impl Policy {
    /// Trusts one log, and asks for no witness.
    pub fn of_log(key: Verifier) -> Self {
        Self::default().for_log(key)
    }

    /// This policy's witnesses, for one log in place of its own.
    #[must_use]
    pub fn for_log(self, key: Verifier) -> Self {
        Self { logs: vec![key], ..self }
    }

    /// The trusted logs' keys.
    pub fn logs(&self) -> &[Verifier] {
        &self.logs
    }

    /// The witnesses.
    pub fn witnesses(&self) -> &[PolicyWitness] {
        &self.witnesses
    }

    /// Checks a signed checkpoint. Lines by keys that the policy does not know are passed over.
    pub fn verify(&self, note: &Note) -> Result<Verified> {
        let checkpoint = note.checkpoint()?;
        let mut log = None;
        for key in self.logs.iter().filter(|key| key.name() == checkpoint.origin) {
            log = log.or(note.signature_by(key)?.map(|_| key.clone()));
        }
        let log = log.ok_or(Error::Untrusted(checkpoint.origin))?;

        let cosigned = self.witnesses.iter().map(|it| Ok(note.signature_by(&it.key)?.is_some()));
        let cosigned = cosigned.collect::<Result<Vec<_>>>()?;
        let mut met = Vec::new();
        for rule in &self.rules {
            met.push(match rule {
                Rule::Witness(witness) => cosigned[*witness],
                Rule::Group { threshold, members } => {
                    members.iter().filter(|&&member| met[member]).count() >= *threshold
                }
            });
        }
        let names = |wanted: bool| {
            let chosen = self.witnesses.iter().zip(&cosigned).filter(|pair| *pair.1 == wanted);
            chosen.map(|(witness, _)| witness.name.clone()).collect()
        };
        match self.quorum {
            Some(quorum) if !met[quorum] => Err(Error::NoQuorum { missing: names(false) }),
            _ => Ok(Verified { log, head: checkpoint.head, witnesses: names(true) }),
        }
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser::default();
        for (number, line) in (1..).zip(text.split('\n')) {
            parser
                .line(line)
                .map_err(|why| Error::format("policy", format!("line {number}: {why}")))?;
        }
        if !parser.has_quorum {
            return Err(Error::format("policy", "it needs a quorum line, if only `quorum none`"));
        }
        Ok(parser.policy)
    }
}

#[derive(Default)]
struct Parser<'a> {
    policy: Policy,
    names: HashMap<&'a str, usize>,
    members: HashSet<&'a str>,
    keys: HashSet<(bool, [u8; 32])>,
    has_quorum: bool,
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &'a str) -> Result<(), String> {
        if line.ends_with('\r') {
            return Err("lines must end with LF, not CRLF".into());
        }
        if line.contains(|c: char| c.is_ascii_control() && c != '\t') {
            return Err("control characters are not allowed".into());
        }
        let fields: Vec<_> = line.split([' ', '\t']).filter(|field| !field.is_empty()).collect();
        match fields[..] {
            [] => {}
            [first, ..] if first.starts_with('#') => {}
            ["log", key] | ["log", key, _] => {
                let key = self.key(key, false)?;
                self.policy.logs.push(key);
            }
            ["witness", name, key, ref url @ ..] if url.len() <= 1 => {
                let (key, url) = (self.key(key, true)?, url.first().map(|&url| url.into()));
                self.define(name, Rule::Witness(self.policy.witnesses.len()))?;
                self.policy.witnesses.push(PolicyWitness { name: name.into(), key, url });
            }
            ["group", name, threshold, ref members @ ..] => {
                let rule = self.group(threshold, members)?;
                self.define(name, rule)?;
            }
            ["quorum", _] if self.has_quorum => return Err("there is a quorum already".into()),
            ["quorum", name] => {
                self.has_quorum = true;
                self.policy.quorum = if name == "none" { None } else { Some(self.rule(name)?) };
            }
            _ => {
                return Err("expected `log KEY [URL]`, `witness NAME KEY [URL]`, \
                            `group NAME COUNT MEMBER…` or `quorum NAME`"
                    .into());
            }
        }
        Ok(())
    }

    fn key(&mut self, text: &str, is_witness: bool) -> Result<Verifier, String> {
        let key: Verifier = text.parse().map_err(|error: Error| error.to_string())?;
        if is_witness && !key.is_cosigner() {
            return Err("a witness needs its cosignature key, which it prints as it starts".into());
        }
        if !self.keys.insert((is_witness, *key.public_key())) {
            return Err("this public key is listed already".into());
        }
        Ok(key)
    }

    fn group(&mut self, threshold: &str, names: &[&'a str]) -> Result<Rule, String> {
        let threshold = match threshold {
            "any" => 1,
            "all" => names.len(),
            number => decimal(number).and_then(|number| number.try_into().ok()).unwrap_or(0),
        };
        if !(1..=names.len()).contains(&threshold) {
            return Err("a group needs `any`, `all`, or a number from 1 to its size".into());
        }
        if let Some(name) = names.iter().find(|name| !self.members.insert(name)) {
            return Err(format!("{name} is a member of a group already"));
        }
        let members = names.iter().map(|name| self.rule(name)).collect::<Result<_, _>>()?;
        Ok(Rule::Group { threshold, members })
    }

    fn define(&mut self, name: &'a str, rule: Rule) -> Result<(), String> {
        if name == "none" || self.names.insert(name, self.policy.rules.len()).is_some() {
            return Err(format!("the name {name} is taken"));
        }
        self.policy.rules.push(rule);
        Ok(())
    }

    fn rule(&self, name: &str) -> Result<usize, String> {
        self.names.get(name).copied().ok_or_else(|| format!("{name} is not defined above"))
    }
}
