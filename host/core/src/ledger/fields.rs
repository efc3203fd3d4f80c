//! Keeps a survey's fields the same for all of its workers, so that their results make one table.

use serde_json::Value;

use super::Ledger;
use super::task::Terms;
use crate::survey::{Sources, SurveyFacts};
use crate::types::{Item, Refusal};

pub struct Survey {
    fields: Vec<Item>,
    /// Whether the user has named the fields, or an item has been handed out.
    are_fields_fixed: bool,
    pub sources: Sources,
}

impl From<SurveyFacts> for Survey {
    fn from(SurveyFacts { fields, sources, .. }: SurveyFacts) -> Self {
        Self { are_fields_fixed: !fields.is_empty(), fields, sources }
    }
}

impl Ledger {
    pub(super) fn fields(&self) -> &[Item] {
        self.survey.as_ref().map_or(&[], |survey| &survey.fields)
    }

    /// Fixes the fields, if these orders name any or hand out items. Call this only when nothing else can refuse them.
    pub(super) fn fix_fields(&mut self, orders: &[Terms]) -> Result<(), Refusal> {
        let mut named = orders.iter().map(|terms| &terms.fields).filter(|fields| !fields.is_empty());
        let Some(survey) = &mut self.survey else {
            return if named.next().is_some() { Err(Refusal::FieldsWithoutSurvey) } else { Ok(()) };
        };
        let fields = named.clone().next().filter(|_| !survey.are_fields_fixed).unwrap_or(&survey.fields).clone();
        if named.any(|other| *other != fields) {
            return Err(Refusal::FieldsAreFixed { fields });
        }
        survey.are_fields_fixed |= !fields.is_empty() || orders.iter().any(|terms| !terms.items.is_empty());
        survey.fields = fields;
        Ok(())
    }

    /// Checks that an item's result is a gap, or has findings only under the survey's fields.
    pub(super) fn check_fields(&self, item: &Item, result: &Value) -> Result<(), Refusal> {
        let fields = self.fields();
        let fills_a_field = |finding: &Value| {
            let key = finding["key"].as_str().and_then(|key| key.parse().ok());
            key.is_some_and(|key| fields.contains(&key)) && !finding["value"].is_null()
        };
        let has_findings =
            result["findings"].as_array().is_some_and(|all| !all.is_empty() && all.iter().all(fills_a_field));
        if fields.is_empty() || result.get("gap").is_some() || has_findings {
            return Ok(());
        }
        Err(Refusal::NotByFields { item: item.clone(), fields: fields.to_vec() })
    }

    pub(super) fn survey_facts(&self) -> Option<SurveyFacts> {
        let Survey { fields, sources, .. } = self.survey.as_ref()?;
        Some(SurveyFacts { fields: fields.clone(), sources: sources.clone(), uncovered: self.coverage.uncovered() })
    }
}
