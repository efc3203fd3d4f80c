//! The JSON that the host gives to roles. `wit/schemas` is generated from these types, comments included.
//!
//! A role that is run again must get the same bytes, and the journal keeps many of these values. So a field is never
//! removed or renamed, and one that is added later is an `Option` that is left out when it is `None`.

mod checks;
mod context;
mod landing;
mod team;

pub use checks::{
    BaseCheck, CheckDetail, CheckOutput, CommandRun, TestSummary, TouchKind, TouchPoint, VerifierCheckDetail,
};
pub use context::{BriefContext, EarlierAttempt, EarlierTask, Revision, RunFacts, SubjectFacts, TaskFacts};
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
    let given = || SchemaSettings::draft2020_12().for_serialize();
    [
        ("check", schema::<VerifierCheckDetail>(given())),
        ("context", schema::<BriefContext>(given())),
        ("error", schema::<Option<ErrorDetail>>(given())),
        ("jobs", schema::<Jobs>(given())),
        ("notice", schema::<HostNotice>(given())),
        ("order-options", schema::<OrderOptions>(SchemaSettings::draft2020_12())),
        ("plan", schema::<Plan>(given())),
        ("refusal", schema::<RefusalForAsker>(given())),
        ("reply", schema::<ReplyDetail>(given())),
        ("report", schema::<ReportDetail>(given())),
        ("review", schema::<Review>(given())),
        ("tests", schema::<TestSummary>(given())),
        ("touch-points", schema::<Vec<TouchPoint>>(given())),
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
