//! The tools of the contract, by name.

use std::fmt;
use std::str::FromStr;

use super::serde_as_text;

macro_rules! tools {
    ($($variant:ident $name:literal $example:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Tool { $($variant),* }

        impl Tool {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// A line of a team file that grants this tool.
            pub fn example_grant(self) -> &'static str {
                match self { $(Self::$variant => concat!($name, " = ", $example)),* }
            }
        }
    };
}

tools! {
    Read "read" "true",
    Write "write" "{ paths = [\"src/**\"] }",
    Exec "exec" "[\"dev-tests\"]",
    Eval "eval" "true",
    Verdict "verdict" "true",
    Merge "merge" "true",
    Deploy "deploy" "[\"NAME\"]",
    Delegate "delegate" "[\"JOB\"]",
    Mail "mail" "[\"ROLE\"]",
    Board "board" "true",
    Escalate "escalate" "true",
    Model "model" "true",
    Fetch "fetch" "[\"https://example.com\"]",
    Mcp "mcp" "[\"SERVER.TOOL\"]",
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Tool {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|tool| tool.name() == name).ok_or_else(|| format!("no tool is called `{name}`"))
    }
}
serde_as_text!(Tool);
