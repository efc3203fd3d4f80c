//! Takes secrets and the host's paths out of the little free text that a statement or a pull request has, such as a check's command.

use anyhow::Result;
use regex::Regex;
use remit_core::env::HostEnv;
use remit_core::team::TeamSpec;

/// A name with one of these words in it is taken to be that of a secret.
const SECRET_NAME: &str = r"(?i:[\w-]*(?:key|token|secret|passw|credential|auth)[\w-]*)";
/// One word of a shell line, with any quoted parts.
const WORD: &str = r#"(?:"[^"]*"|'[^']*'|\\.|[^\s;|&<>)"'\\])+"#;
/// A shorter value is not searched for, because it could be an ordinary word.
const SHORTEST_SECRET: usize = 8;

pub struct Redactor {
    secrets: Vec<String>,
    /// Each pattern, and what replaces it.
    rules: Vec<(Regex, &'static str)>,
}

impl Redactor {
    pub fn new(team: &TeamSpec, env: &HostEnv) -> Result<Self> {
        let secret_name = Regex::new(SECRET_NAME)?;
        let names = env.all().filter_map(|(name, _)| name.to_str()).filter(|name| secret_name.is_match(name));
        let values = names.chain(team.key_variables()).filter_map(|name| env.text(name));
        let secrets = values.filter(|value| value.len() >= SHORTEST_SECRET).map(str::to_owned).collect();

        let path_start = r"(?:/|~|\.\./)";
        let rules = [
            (format!(r"({SECRET_NAME}=|--{SECRET_NAME}\s+){WORD}"), "$1[secret]"),
            (r#"(?i)\b(bearer|basic)\s+[^\s"']+"#.to_owned(), "$1 [secret]"),
            (r#"\w+://[^\s"']+"#.to_owned(), "[url]"),
            (format!(r#""{path_start}[^"]*"|'{path_start}[^']*'"#), "[path]"),
            (format!(r#"(^|[^\w./*?}})\]~-]|:-|\s-\w){path_start}(?:{WORD})?"#), "$1[path]"),
        ];
        let compile = |(pattern, replacement): (String, _)| Ok((Regex::new(&pattern)?, replacement));
        Ok(Self { secrets, rules: rules.into_iter().map(compile).collect::<Result<_>>()? })
    }

    pub fn redact(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"));
        self.rules
            .iter()
            .fold(text, |text, (pattern, replacement)| pattern.replace_all(&text, *replacement).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_and_paths_of_the_host_are_replaced_and_the_rest_is_kept() {
        let env = HostEnv::from_iter([("NPM_TOKEN", "n0t-a-real-one"), ("LANG", "python3 -m")]);
        let redactor = Redactor::new(&TeamSpec::default(), &env).unwrap();
        for (command, shown) in [
            ("python3 -m pytest tests/auth ./... -k a/b", "python3 -m pytest tests/auth ./... -k a/b"),
            ("/home/me/venv/bin/pytest -I/opt/x --root=~/y ../z", "[path] -I[path] --root=[path] [path]"),
            (
                "sh '/home/my name/run.sh' /a\\ b >/tmp/log; PATH=bin:/srv/bin x",
                "sh [path] [path] >[path]; PATH=bin:[path] x",
            ),
            (
                "API_KEY='a b' make --auth-token abc n0t-a-real-one",
                "API_KEY=[secret] make --auth-token [secret] [secret]",
            ),
            ("${ROOT:-/home/me}/t [/srv/a] $HOME/b src/**/c", "${ROOT:-[path] [[path] $HOME/b src/**/c"),
            ("DB=postgres://me:pw@db/x t -H 'X: Bearer abc'", "DB=[url] t -H 'X: Bearer [secret]'"),
        ] {
            assert_eq!(redactor.redact(command), shown);
        }
    }
}
