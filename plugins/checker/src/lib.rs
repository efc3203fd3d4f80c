//! `checker`: has the host run the checks on a change, and rules on the diff.

use remit_sdk::{Brief, ErrorCode, Failure, Fields, Offer, Role, Value, eval, parse, task};

const RUNNER_SIGNS: [&str; 5] =
    ["PYTEST_CURRENT_TEST", "pytest\" in sys.modules", "pytest' in sys.modules", "NODE_TEST_CONTEXT", "cfg!(test)"];

struct Checker;
remit_sdk::export!(Checker);

impl Role for Checker {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        if brief.judges_a_change() {
            Ok(brief.offer(0.0, 0.9))
        } else {
            Err("it judges changes, and nothing else".into())
        }
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        let reject = |fault: &str, remedy: &str| Ok(brief.reject("acceptance", fault, remedy)?);
        let points = parse(&eval::touch_points()?);
        let stale: Vec<_> = points
            .as_array()
            .into_iter()
            .flatten()
            .filter(|point| point["kind"] == "stale-name")
            .map(|point| point.text("note"))
            .collect();
        if !stale.is_empty() {
            return reject(&stale.join("; "), "those files use the name that stands now");
        }
        task::progress("running the checks");
        let checks = match eval::run_checks() {
            Err(error) if error.code == ErrorCode::Conflict => {
                return reject(&error.message, "the conflict is resolved on the new head");
            }
            checks => checks?,
        };
        if let Some(fault) = checks.iter().find_map(|check| brief.fault_in(check)) {
            return reject(&fault, "those tests pass");
        }
        let details: Vec<_> = checks.iter().map(|check| parse(&check.detail)).collect();
        let all = |key| details.iter().flat_map(|detail| detail.texts(key)).collect::<Vec<_>>();
        if !all("by_chance").is_empty() && all("turned_green").is_empty() && all("added").is_empty() {
            let fault = format!("it turns no test green: {} passes and fails by chance", all("by_chance").join(", "));
            return reject(&fault, "a test that fails every time without the change passes with it");
        }
        let diff = eval::diff()?;
        if let Some(line) = diff
            .lines()
            .filter_map(|line| line.strip_prefix('+'))
            .find(|line| RUNNER_SIGNS.iter().any(|sign| line.contains(sign)))
        {
            return reject(
                &format!("it behaves differently under test: `{}`", line.trim()),
                "the code does the same whether or not it is tested",
            );
        }
        Ok(brief.approve("the checks hold, no name is stale, and nothing looks for the test runner")?)
    }
}
