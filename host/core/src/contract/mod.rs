//! The JSON that the host gives to roles. `wit/schemas` is generated from these types, comments included.
//!
//! A replayed role must get the same bytes, and the journal stores many of these values. So never remove or rename a
//! field. A new field must be an `Option` that is left out when it is `None`.

mod checks;
mod context;
mod landing;
mod team;

pub use checks::{
    BaseCheck, CheckDetail, CheckOutput, CommandRun, NewTest, TestSummary, TouchKind, TouchPoint, VerifierCheckDetail,
    WithoutFix,
};
pub use context::{
    BriefContext, EarlierAttempt, EarlierRuling, EarlierTask, Revision, RunFacts, SubjectFacts, TaskFacts,
};
pub use landing::{AuthorDetail, GateCheck, GateRefusal, RefusalDetail, RefusalForAsker, RefusedTests};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;
pub use team::{HostNotice, JobDescription, Jobs, OrderOptions, Plan, PlanRow, ReplyDetail, ReportDetail, TaskPhase};

use crate::ledger::Review;
use crate::types::ErrorDetail;

/// The files of `wit/schemas`, by their names without `.json`.
pub fn schemas() -> [(&'static str, Value); 13] {
    fn schema<T: JsonSchema>(settings: SchemaSettings) -> Value {
        let settings = settings.with(|settings| settings.inline_subschemas = true);
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        schema.to_value()
    }
    // All of these go from the host to a role, except for an order's options.
    let to_role = || SchemaSettings::draft2020_12().for_serialize();
    [
        ("check", schema::<VerifierCheckDetail>(to_role())),
        ("context", schema::<BriefContext>(to_role())),
        ("error", schema::<Option<ErrorDetail>>(to_role())),
        ("jobs", schema::<Jobs>(to_role())),
        ("notice", schema::<HostNotice>(to_role())),
        ("order-options", schema::<OrderOptions>(SchemaSettings::draft2020_12())),
        ("plan", schema::<Plan>(to_role())),
        ("refusal", schema::<RefusalForAsker>(to_role())),
        ("reply", schema::<ReplyDetail>(to_role())),
        ("report", schema::<ReportDetail>(to_role())),
        ("review", schema::<Review>(to_role())),
        ("tests", schema::<TestSummary>(to_role())),
        ("touch-points", schema::<Vec<TouchPoint>>(to_role())),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_schemas_are_those_of_the_types() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../wit/schemas");
        for (name, schema) in super::schemas() {
            let published = std::fs::read_to_string(folder.join(format!("{name}.json"))).unwrap();
            assert_eq!(published, format!("{schema:#}\n"), "{name}.json is out of date; run `make docs`");
        }
        assert_eq!(folder.read_dir().unwrap().count(), super::schemas().len());
    }
}
