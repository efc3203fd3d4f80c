//! Puts a schema's text into comments and strings, in such a way that it can't become code.

use serde_json::Value;

/// The width of generated code.
pub const WIDTH: usize = 120;

/// Breaks a text into lines of about `width` characters, leaving out whatever could end a line or hide part of one.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(|letter: char| letter.is_whitespace() || is_invisible(letter)) {
        match lines.last_mut() {
            _ if word.is_empty() => {}
            Some(line) if line.chars().count() + word.chars().count() < width => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Control characters, the marks that set the direction of text, and the byte order mark. Compilers refuse many.
fn is_invisible(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || letter == '\u{feff}'
}

/// A comment whose every line starts with `prefix`. It is empty if the text is.
pub fn line_comment(prefix: &str, text: &str) -> String {
    wrap(text, WIDTH - prefix.len()).iter().map(|line| format!("{prefix}{line}\n")).collect()
}

/// A comment between `/**` and `*/`. It is empty if the text is.
pub fn block_comment(indent: &str, text: &str) -> String {
    // In C, a backslash at the end of a line joins it to the next, and `??/` is a backslash. The ` * ` that starts the
    // next line keeps such a join from making `*/`.
    let text = text.replace("*/", "* /").replace("/*", "/ *").replace("??/", "?? /");
    match wrap(&text, WIDTH - indent.len() - "/**  */".len()).as_slice() {
        [] => String::new(),
        [line] => format!("{indent}/** {line} */\n"),
        lines => {
            let lines: String = lines.iter().map(|line| format!("{indent} * {line}\n")).collect();
            format!("{indent}/**\n{lines}{indent} */\n")
        }
    }
}

/// A string in double quotes, for Rust, TypeScript and Zig.
pub fn quoted(text: &str) -> String {
    quoted_with(text, |letter| letter.escape_unicode().to_string())
}

/// A string in double quotes, for Python and Go.
pub fn quoted_without_braces(text: &str) -> String {
    quoted_with(text, |letter| format!("\\u{:04x}", u32::from(letter)))
}

fn quoted_with(text: &str, escape: fn(char) -> String) -> String {
    let letters = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\n' => "\\n".to_owned(),
        _ if is_invisible(letter) => escape(letter),
        _ => letter.to_string(),
    });
    format!("\"{}\"", letters.collect::<String>())
}

/// Indented JSON in printable ASCII, which can go into any language's raw string: it has no `#`, `$` or backtick.
pub fn ascii_json(value: &Value) -> String {
    // All that is escaped here can only be inside a JSON string, where the escape means the same.
    let escape = |unit: u16| match u8::try_from(unit).map(char::from) {
        Ok(letter @ (' '..='~' | '\n')) if !"#$`".contains(letter) => letter.to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("{value:#}").encode_utf16().map(escape).collect()
}
