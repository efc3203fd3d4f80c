//! Finds the simple commands in a shell command line, and the position of each of their words.

/// A program and its arguments, with quotes removed. Variables and substitutions stay as they are written.
#[derive(Debug, Default, PartialEq)]
pub struct Command {
    /// The `NAME=value` words before the program.
    pub assignments: Vec<String>,
    pub words: Vec<String>,
    /// Where each of `words` starts in the line.
    pub starts: Vec<usize>,
    /// Whether its output goes into a pipe or a file.
    pub is_redirected: bool,
}

/// Shell keywords that can come before a program's name.
const KEYWORDS: [&str; 9] = ["if", "then", "elif", "else", "while", "until", "do", "{", "!"];
/// Programs that run the program which they are given.
const LAUNCHERS: [&str; 7] = ["env", "exec", "command", "nice", "time", "timeout", "npx"];
/// Programs that do the same with a particular subcommand.
const LAUNCHER_SUBCOMMANDS: [(&str, &str); 5] =
    [("uv", "run"), ("poetry", "run"), ("pipenv", "run"), ("bundle", "exec"), ("pnpm", "exec")];

impl Command {
    /// The index in `words` of the program that does the work, after any launchers and their options.
    pub fn program_index(&self) -> usize {
        let mut index = 0;
        while let Some(word) = self.words.get(index) {
            let next = self.words.get(index + 1).map_or("", String::as_str);
            let is_option =
                index > 0 && (word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit()));
            if LAUNCHER_SUBCOMMANDS.contains(&(word, next)) {
                index += 2;
            } else if LAUNCHERS.contains(&word.as_str()) || is_option {
                index += 1;
            } else {
                break;
            }
        }
        index
    }

    /// The program that does the work, as it is written, followed by its arguments.
    pub fn invocation(&self) -> &[String] {
        &self.words[self.program_index()..]
    }

    /// The program's name, without its folder or version: `.venv/bin/python3.12` gives `python`.
    pub fn program(&self) -> &str {
        let file = self.invocation().first().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
        file.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
    }

    /// Whether the program is given exactly this argument.
    pub fn has(&self, argument: &str) -> bool {
        self.invocation().iter().skip(1).any(|word| word == argument)
    }

    /// The word after this flag.
    pub fn value_of(&self, flag: &str) -> Option<&str> {
        self.invocation().windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].as_str())
    }

    fn push(&mut self, word: String, start: usize) {
        let is_name = |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        if self.words.is_empty() && word.split_once('=').is_some_and(|(name, _)| is_name(name)) {
            self.assignments.push(word);
        } else if !(self.words.is_empty() && KEYWORDS.contains(&word.as_str())) {
            self.words.push(word);
            self.starts.push(start);
        }
    }
}

/// Returns the line's commands in order, except those inside a substitution. Parsing stops at a here-document.
pub fn parse(line: &str) -> Vec<Command> {
    let bytes = line.as_bytes();
    let mut at = 0;
    let mut commands = Vec::new();
    let mut command = Command::default();
    // Whether the next word is the target of a redirection, and so is not an argument.
    let mut is_target = false;
    while at < bytes.len() {
        // Each arm gives the number of bytes that it has consumed.
        at += match &bytes[at..] {
            [b' ' | b'\t', ..] => 1,
            [b'\\', b'\n', ..] => 2,
            rest @ [b'#', ..] => rest.iter().take_while(|byte| **byte != b'\n').count(),
            [b'<', b'<', ..] => break,
            rest @ ([b'<' | b'>', ..] | [b'0'..=b'9', b'<' | b'>', ..]) => {
                command.is_redirected |= rest.starts_with(b">") || rest.starts_with(b"1>");
                is_target = true;
                1 + rest[1..].iter().take_while(|byte| b"<>&".contains(byte)).count()
            }
            rest @ [b'&' | b'|' | b';' | b'\n' | b'(' | b')', ..] => {
                let is_or = rest.starts_with(b"||");
                command.is_redirected |= rest[0] == b'|' && !is_or;
                commands.push(std::mem::take(&mut command));
                1 + usize::from(is_or)
            }
            rest => {
                let written = &line[at..at + word_length(rest)];
                if !std::mem::take(&mut is_target) {
                    let unquoted = shlex::split(written).and_then(|words| <[String; 1]>::try_from(words).ok());
                    command.push(unquoted.map_or_else(|| written.to_owned(), |[word]| word), at);
                }
                written.len()
            }
        };
    }
    commands.push(command);
    commands.retain(|command| !command.invocation().is_empty());
    commands
}

/// The length in bytes of the word at the start of `rest`, including its quotes and substitutions.
fn word_length(rest: &[u8]) -> usize {
    // The closing byte of each quote and substitution that is open, with the innermost last.
    let mut closers = Vec::new();
    let mut at = 0;
    while let Some(&byte) = rest.get(at) {
        match (closers.last(), byte, rest.get(at + 1)) {
            (Some(closer), ..) if *closer == byte => {
                closers.pop();
            }
            (Some(b'\''), ..) => {}
            (_, b'\\', _) => at += 1,
            (_, b'$', Some(opener @ (b'(' | b'{'))) => {
                closers.push(if *opener == b'(' { b')' } else { b'}' });
                at += 1;
            }
            (_, b'`', _) => closers.push(byte),
            (Some(b'"'), ..) => {}
            (_, b'\'' | b'"', _) => closers.push(byte),
            (Some(b')'), b'(', _) => closers.push(b')'),
            (None, b' ' | b'\t' | b'\n' | b'&' | b'|' | b';' | b'(' | b')' | b'<' | b'>', _) => break,
            _ => {}
        }
        at += 1;
    }
    at.min(rest.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn programs(line: &str) -> Vec<String> {
        parse(line).iter().map(|command| command.invocation().join("|")).collect()
    }

    #[test]
    fn operators_in_quotes_and_substitutions_split_nothing() {
        assert_eq!(programs("go test $(go list ./... | grep -v x)"), ["go|test|$(go list ./... | grep -v x)"]);
        assert_eq!(programs("echo 'a && b' \"c;$(d \")\")\"; e\\ f # g"), ["echo|a && b|c;$(d ))", "e f"]);
        assert_eq!(programs("(cd a&&b)||c 2>&1 >log"), ["cd|a", "b", "c"]);
    }

    #[test]
    fn the_program_is_found_behind_assignments_keywords_and_launchers() {
        for line in
            ["A='1 2' python3.12 x", "if ! timeout -k 1 5 .venv/bin/python x", "env A=1 uv run --frozen python x"]
        {
            assert_eq!(parse(line)[0].program(), "python", "{line}");
        }
        assert_eq!(
            parse("a | b; c > d; e 2> f").iter().map(|command| command.is_redirected).collect::<Vec<_>>(),
            [true, false, true, false]
        );
    }
}
