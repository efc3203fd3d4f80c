//! The people whom `[people]` names, and the answers that they sign.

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

    /// The key of a person such as `@kim`.
    pub fn key_of(&self, person: &str) -> Option<&PublicKey> {
        self.0.get(person.strip_prefix(PERSON_PREFIX)?)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }
}

/// Checks that the giver of a ruling may answer the question. Returns who they are: `@NAME`, or else `human`.
pub fn identify(
    people: Option<&People>,
    run: &RunId,
    question: &Question,
    ruling: &Ruling,
    signature: Option<&str>,
) -> Result<String, CommandRejected> {
    let by = match (people, signature) {
        (None, None) => HUMAN.to_owned(),
        (None, Some(_)) => return Err(CommandRejected::NoPeople),
        (Some(people), _) if people.0.is_empty() => return Err(CommandRejected::NobodyMayAnswer),
        (Some(people), None) => {
            let people = match &question.person {
                Some(person) => vec![person.trim_start_matches(PERSON_PREFIX).to_owned()],
                None => people.names(),
            };
            return Err(CommandRejected::SignatureNeeded { people });
        }
        (Some(people), Some(signature)) => {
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

/// A person's signature on a run's `--allow`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignedAllowance {
    pub by: String,
    pub signature: String,
}

impl SignedAllowance {
    pub fn new(people: &People, key: &SigningKey, run: &RunId, matters: &[Matter]) -> Result<Self> {
        let message = json!(["allow", run, matters]).to_string();
        Ok(Self { by: people.owner_of(&key.public())?, signature: key.sign(Purpose::Answer, message.as_bytes())? })
    }
}
