//! The text of a source, and where in the original file each of its lines is.

use std::fmt;
use std::ops::Range;

/// What the places in an original file are counted in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    /// In the text, each page after the first starts with a form feed.
    Page,
    /// In the text, a blank line ends each. A heading is one, and so is a whole table.
    Paragraph,
}

impl Unit {
    fn name(self) -> &'static str {
        match self {
            Self::Page => "page",
            Self::Paragraph => "paragraph",
        }
    }
}

/// A range of pages or paragraphs, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub unit: Unit,
    pub first: u32,
    pub last: u32,
}

impl Place {
    /// As it is written in an evidence link, such as `page=3-4`.
    pub fn to_link(self) -> String {
        format!("{}={}-{}", self.unit.name(), self.first, self.last)
    }

    pub fn from_link(text: &str) -> Option<Self> {
        let (name, range) = text.split_once('=')?;
        let (first, last) = range.split_once('-')?;
        let unit = [Unit::Page, Unit::Paragraph].into_iter().find(|unit| unit.name() == name)?;
        Some(Self { unit, first: first.parse().ok()?, last: last.parse().ok()? })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { unit, first, last } = self;
        if first == last { write!(f, "{} {first}", unit.name()) } else { write!(f, "{}s {first}-{last}", unit.name()) }
    }
}

/// A source's text. It is far shorter than 4 GiB, so an offset fits in 32 bits.
#[derive(Default)]
pub struct Document {
    pub text: String,
    /// It is `None` for a text file, whose lines are its places.
    pub unit: Option<Unit>,
    line_starts: Vec<u32>,
    /// The line on which each page or paragraph after the first starts.
    unit_starts: Vec<u32>,
}

impl Document {
    pub fn new(text: String, unit: Option<Unit>) -> Self {
        let mut line_starts = Vec::new();
        let mut unit_starts = Vec::new();
        let mut offset = 0;
        let mut follows_blank = false;
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            line_starts.push(offset);
            offset += line.len() as u32;
            match unit {
                Some(Unit::Page) => unit_starts.extend(line.matches('\u{c}').map(|_| number)),
                Some(Unit::Paragraph) if follows_blank => unit_starts.push(number),
                _ => {}
            }
            follows_blank = line == "\n";
        }
        Self { text, unit, line_starts, unit_starts }
    }

    /// The first and last line that these bytes are on, counted from 1.
    pub fn lines_of(&self, bytes: &Range<usize>) -> (u32, u32) {
        let line_of = |offset: usize| self.line_starts.partition_point(|start| *start as usize <= offset) as u32;
        (line_of(bytes.start), line_of(bytes.end.saturating_sub(1).max(bytes.start)))
    }

    /// The text of these lines, or of as many of them as there are.
    pub fn text_of(&self, (first, last): (u32, u32)) -> &str {
        let start_of =
            |index: u32| self.line_starts.get(index as usize).map_or(self.text.len(), |start| *start as usize);
        self.text.get(start_of(first.saturating_sub(1))..start_of(last)).unwrap_or_default()
    }

    /// Where these lines are in the original file. It is `None` for a text file.
    pub fn place_of(&self, (first, last): (u32, u32)) -> Option<Place> {
        let number = |line: u32| self.unit_starts.partition_point(|start| *start <= line) as u32 + 1;
        Some(Place { unit: self.unit?, first: number(first), last: number(last) })
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.text.len() + 4 * (self.line_starts.len() + self.unit_starts.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_with_no_text_is_counted() {
        let document = Document::new("one\n\n\u{c}\n\u{c}three\nstill\n\u{c}four\n".into(), Some(Unit::Page));
        let place = |lines| document.place_of(lines).unwrap().to_string();
        assert_eq!([place((1, 1)), place((4, 5)), place((5, 6))], ["page 1", "page 3", "pages 3-4"]);
    }
}
