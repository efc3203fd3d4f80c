//! The people whom `[people]` names, and how an answer shows whose it is.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::consent::Matter;
use crate::keys::{PublicKey, Purpose, SigningKey};
use crate::ledger::{CommandRejected, Question, Ruling};
use crate::team::HUMAN;
use crate::types::RunId;

/// Starts a person's name wherever a role's could stand too. No role's name can have it.
pub const PERSON_PREFIX: char = '@';

/// Each person's key, by their name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct People(pub BTreeMap<String, PublicKey>);

impl People {
    /// The person who has this key, such as `@kim`.
    pub fn owner_of(&self, key: &PublicKey) -> Result<String, CommandRejected> {
        match self.0.iter().find(|(_, known)| *known == key) {
            Some((name, _)) => Ok(format!("{PERSON_PREFIX}{name}")),
            None => Err(CommandRejected::UnknownKey { fingerprint: key.fingerprint(), people: self.names() }),
        }
    }

    /// The person of this name, such as `@kim` for `kim`.
    pub fn named(&self, name: &str) -> Result<String, CommandRejected> {
        if self.0.contains_key(name) {
            Ok(format!("{PERSON_PREFIX}{name}"))
        } else {
            Err(CommandRejected::UnknownPerson { name: name.to_owned(), people: self.names() })
        }
    }

    /// The key of a person such as `@kim`.
    pub fn key_of(&self, person: &str) -> Option<&PublicKey> {
        self.0.get(person.strip_prefix(PERSON_PREFIX)?)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }
}

/// What shows who gave an answer.
#[derive(Clone, Copy)]
pub enum Credential<'a> {
    /// An SSH signature of the answer.
    Signature(&'a str),
    /// A server has checked a token, which belongs to the person of this name.
    Token(&'a str),
}

impl<'a> Credential<'a> {
    /// A signature proves more, so it is used if there are both.
    pub fn of(signature: &'a Option<String>, token_of: &'a Option<String>) -> Option<Self> {
        signature.as_deref().map(Self::Signature).or(token_of.as_deref().map(Self::Token))
    }
}

/// Checks that the giver of a ruling may answer the question. Returns who they are: `@NAME`, or else `human`.
pub fn identify(
    people: Option<&People>,
    run: &RunId,
    question: &Question,
    ruling: &Ruling,
    credential: Option<Credential>,
) -> Result<String, CommandRejected> {
    let by = match (people, credential) {
        (None, None) => HUMAN.to_owned(),
        (None, Some(Credential::Token(name))) => format!("{PERSON_PREFIX}{name}"),
        (None, Some(Credential::Signature(_))) => return Err(CommandRejected::NoPeople),
        (Some(people), _) if people.0.is_empty() => return Err(CommandRejected::NobodyMayAnswer),
        (Some(people), Some(Credential::Token(name))) => people.named(name)?,
        (Some(people), None) => {
            let people = match &question.person {
                Some(person) => vec![person.trim_start_matches(PERSON_PREFIX).to_owned()],
                None => people.names(),
            };
            return Err(CommandRejected::SignatureNeeded { people });
        }
        (Some(people), Some(Credential::Signature(signature))) => {
            let key = PublicKey::that_signed(Purpose::Answer, &answer_message(run, question, ruling), signature);
            people.owner_of(&key.ok_or(CommandRejected::BadSignature)?)?
        }
    };
    match &question.person {
        Some(person) if *person != by => {
            Err(CommandRejected::ForAnotherPerson { question: question.id.clone(), person: person.clone() })
        }
        _ => Ok(by),
    }
}

/// What a person signs to answer a question. The host's own wording is left out, because a release may change it.
fn answer_message(run: &RunId, question: &Question, ruling: &Ruling) -> Vec<u8> {
    let text = question.asked_by.as_ref().map(|_| &question.text);
    let Question { id, choices, evidence, matters, person, .. } = question;
    json!(["answer", run, id, text, choices, evidence, matters, person, ruling.choice, ruling.reason])
        .to_string()
        .into_bytes()
}

/// An answer that proves who gave it, so that it can be carried to wherever its run is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedAnswer {
    pub format: u32,
    pub run: RunId,
    pub question: String,
    pub ruling: Ruling,
    pub signature: String,
}

impl SignedAnswer {
    pub const FORMAT: u32 = 1;

    pub fn new(key: &SigningKey, run: &RunId, question: &Question, ruling: Ruling) -> Result<Self> {
        let signature = key.sign(Purpose::Answer, &answer_message(run, question, &ruling))?;
        Ok(Self { format: Self::FORMAT, run: run.clone(), question: question.id.clone(), ruling, signature })
    }
}

/// Who gave a run's `--allow`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allowance {
    pub by: String,
    /// `None` if they were known by a token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

impl Allowance {
    pub fn signed(people: &People, key: &SigningKey, run: &RunId, matters: &[Matter]) -> Result<Self> {
        let message = json!(["allow", run, matters]).to_string();
        let signature = key.sign(Purpose::Answer, message.as_bytes())?;
        Ok(Self { by: people.owner_of(&key.public())?, signature: Some(signature) })
    }

    pub fn by_token(name: &str) -> Self {
        Self { by: format!("{PERSON_PREFIX}{name}"), signature: None }
    }
}
