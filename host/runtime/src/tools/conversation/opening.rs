//! Starts a conversation: its system prompt, its tools and its first message.

use std::collections::BTreeSet;

use remit_core::types::{Refusal, Tool, json};
use remit_services::model::Chat;
use serde_json::Value;

use super::briefing::{Brief, section};
use super::fields::Fields;
use super::offer::{Action, OfferedTool, Wanted, own_tool};
use super::standard::Standard;
use super::turns::ModelLoop;
use super::{results, wording};
use crate::tools::bindings::wit::model::{Section, Setup};
use crate::tools::bindings::wit::{read, types};
use crate::tools::model::check_tools;
use crate::tools::{Agent, Reply};

const CALL: &str = "model.conversation";
const DEFAULT_MAX_TURNS: u64 = 200;
const GUIDANCE_TAG: &str = "repositorys_own_instructions";
const FILES_TAG: &str = "files";
const UNREAD_TAG: &str = "sources_that_cannot_be_read_whole";

/// What a role passes to `start`, with its JSON parsed.
struct Parsed<'a> {
    brief: Brief,
    wanted: Wanted,
    own_tools: Vec<OfferedTool>,
    background: Vec<(&'a str, Value)>,
    sections: Vec<(&'a str, Value)>,
}

impl<'a> Parsed<'a> {
    fn new(brief: &types::Brief, setup: &'a Setup, imports: &BTreeSet<Tool>) -> Result<Self, Refusal> {
        let parse = |sections: &'a [Section]| -> Result<Vec<_>, Refusal> {
            sections
                .iter()
                .map(|part| Ok((part.tag.as_str(), json::parse("a section's value", &part.value)?)))
                .collect()
        };
        Ok(Self {
            brief: Brief::parse(brief)?,
            wanted: Wanted::new(setup.standard_tools.as_deref(), imports)?,
            own_tools: setup.own_tools.iter().map(own_tool).collect::<Result<_, _>>()?,
            background: parse(&setup.background)?,
            sections: parse(&setup.sections)?,
        })
    }
}

impl Agent {
    pub(super) async fn open_conversation(&mut self, brief: &types::Brief, setup: &Setup) -> Reply<ModelLoop> {
        let context = &*self.context()?;
        context.record_arguments(CALL, (brief, setup)).await?;
        let Parsed { brief, wanted, own_tools, background, sections } =
            match Parsed::new(brief, setup, &context.imports) {
                Ok(parsed) => parsed,
                Err(refusal) => return context.refuse(CALL, refusal).await,
            };
        let tools = self.offer_tools(&brief, &wanted, own_tools).await?;
        let described: Vec<_> = tools.iter().map(OfferedTool::describe).collect();
        if let Err(refusal) = check_tools(&described) {
            return self.context()?.refuse(CALL, refusal).await;
        }

        let mut parts = Vec::new();
        if tools.iter().any(|tool| tool.action == Action::Standard(Standard::ListFiles)) {
            let is_given = |tag| background.iter().chain(&sections).any(|(given, _)| *given == tag);
            if !is_given(GUIDANCE_TAG) {
                parts.push((GUIDANCE_TAG, read::Host::guidance(self).await?.into()));
            }
            if !is_given(FILES_TAG) {
                let overview = read::Host::overview(self, String::new()).await?;
                parts.push((FILES_TAG, overview.unwrap_or_else(|refusal| refusal.message).into()));
            }
        }
        if tools.iter().any(|tool| tool.action == Action::Standard(Standard::FindQuotes))
            && let Ok(unread) = read::Host::unread_sources(self).await?
        {
            parts.push((UNREAD_TAG, results::unread(&unread).into()));
        }
        parts.extend(background);
        let citations = &mut self.citations;
        let mut message: Vec<_> = parts.iter().filter_map(|(tag, value)| section(tag, value, citations)).collect();
        message.extend(brief.sections(citations));
        message.extend(sections.iter().filter_map(|(tag, value)| section(tag, value, citations)));

        let context = &*self.context()?;
        let system =
            format!("{}\n\n{}\n{}", setup.prompt.trim(), wording::text("rules"), brief.config.text("instructions"));
        let chat = Chat::new(context.model().await.provider, context.run.team.rules, system, described);
        let max_turns = brief.config["max-turns"].as_u64().unwrap_or(DEFAULT_MAX_TURNS);
        Ok(Ok(ModelLoop::new(chat, tools, message.join("\n\n"), max_turns)))
    }
}
