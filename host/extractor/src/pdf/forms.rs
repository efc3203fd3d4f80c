//! Puts what was filled into a page's form among the page's glyphs. A form's values are stored apart from its
//! labels, and are drawn after all of them, if at all.

use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Point, Rect};

use super::annotations;
use super::drawing::Glyph;
use super::fragments::{self, is_right_to_left, is_space};

/// The size of a value on a page that has no other text.
const DEFAULT_SIZE: f64 = 10.0;
/// Fields whose tops are less than this many points apart are in one row.
const SAME_ROW: f64 = 3.0;

/// How a field for text reads if nothing was filled in, so that what comes next is not taken for its answer.
const BLANK: &str = "_____";

pub struct Field {
    value: String,
    /// Where it is on the page, with `y0` at its top.
    area: Rect,
}

/// The text that a page draws.
pub struct PageText {
    pub printed: Vec<Glyph>,
    /// What its annotations draw.
    pub added: Vec<Glyph>,
    /// What either draws as the value of a field. Those of a flattened form are nowhere else.
    pub drawn_fields: Vec<Field>,
}

impl PageText {
    /// The page's fields. What a field draws can be out of date, or cut off at its edge, so that is removed if it has a
    /// stored value.
    pub fn take_fields(&mut self, page: &Page) -> Vec<Field> {
        let mut fields = Vec::new();
        let mut blanks = Vec::new();
        let mut typed_notes = Vec::new();
        for (annotation, area) in annotations::shown(page) {
            match annotations::field_value(&annotation) {
                Some(value) if value.trim().is_empty() => blanks.push(Field { value: BLANK.to_owned(), area }),
                Some(value) => fields.push(Field { value, area }),
                None if annotations::is_kind(&annotation, b"FreeText") => typed_notes.push(area),
                None => {}
            }
        }
        let is_in = |fields: &[Field], glyph: &Glyph| fields.iter().any(|field| field.has(glyph));
        self.drawn_fields.retain(|drawn| !fields.iter().any(|field| field.holds(drawn)));
        // A note that is typed over a field is an answer too.
        for note in
            typed_notes.iter().filter(|note| fields.iter().chain(&blanks).any(|field| field.area.overlaps(**note)))
        {
            let glyphs = self.added.extract_if(.., |glyph| covers(note, glyph.left, glyph.y)).collect();
            self.drawn_fields.extend(Field::from_glyphs(glyphs));
        }
        self.added.retain(|glyph| !is_in(&fields, glyph));
        self.printed.retain(|glyph| glyph.text != "_" || !(is_in(&fields, glyph) || is_in(&blanks, glyph)));
        // An answer may have been written over a field in some other way.
        blanks.retain(|blank| {
            !self.drawn_fields.iter().any(|drawn| blank.holds(drawn))
                && !self.printed.iter().chain(&self.added).any(|glyph| is_word(glyph) && blank.has(glyph))
        });
        fields.append(&mut self.drawn_fields);
        fields.append(&mut blanks);
        fields
    }
}

fn covers(area: &Rect, x: f64, y: f64) -> bool {
    area.inflate(1.0, 1.0).contains(Point::new(x, y))
}

/// Whether the middle of a glyph is at the height of this area.
fn is_in_line(area: &Rect, glyph: &Glyph) -> bool {
    (area.y0..area.y1).contains(&(glyph.y - 0.4 * glyph.size))
}

fn is_word(glyph: &Glyph) -> bool {
    glyph.text.ends_with(char::is_alphanumeric)
}

impl Field {
    /// The field that drew these glyphs, unless they are all spaces.
    pub fn from_glyphs(glyphs: Vec<Glyph>) -> Option<Self> {
        let lines = fragments::group(glyphs, &[]);
        let areas = lines.iter().map(|line| Rect::new(line.left, line.y - line.size, line.right, line.y));
        let area = areas.reduce(|all, line| all.union(line))?;
        Some(Self { value: lines.into_iter().map(|line| line.text).collect::<Vec<_>>().join(" "), area })
    }

    fn has(&self, glyph: &Glyph) -> bool {
        covers(&self.area, glyph.left.midpoint(glyph.right), glyph.y)
    }

    fn holds(&self, other: &Self) -> bool {
        covers(&self.area, other.area.x0, other.area.center().y)
    }

    /// Ends the line right above this field with a colon, to show that it is the field's label.
    fn mark_label_above(&self, glyphs: &mut [Glyph]) {
        if glyphs.iter().any(|glyph| is_in_line(&self.area, glyph) && !is_space(glyph)) {
            return;
        }
        let is_near = |glyph: &&mut Glyph| (-0.5 * glyph.size..1.5 * glyph.size).contains(&(self.area.y0 - glyph.y));
        let line = glyphs.iter_mut().filter(|glyph| glyph.angle == 0 && !is_space(glyph)).filter(is_near);
        let last = line.max_by(|one, other| one.y.total_cmp(&other.y).then(one.left.total_cmp(&other.left)));
        if let Some(last) = last.filter(|last| is_word(last) && !is_right_to_left(&last.text)) {
            last.text.push(':');
        }
    }

    /// The value as one glyph, and how many of the page's glyphs are read before it.
    fn place(self, glyphs: &[Glyph]) -> (usize, Glyph) {
        let Self { value, area } = self;
        let upright = || glyphs.iter().enumerate().filter(|(_, glyph)| glyph.angle == 0 && !is_space(glyph));
        let in_line = || upright().filter(|(_, glyph)| is_in_line(&area, glyph));
        let before = in_line()
            .filter(|(_, glyph)| glyph.left < area.x0)
            .max_by(|(_, one), (_, other)| (one.left - one.y).total_cmp(&(other.left - other.y)));
        let after = || {
            let to_the_right = in_line().filter(|(_, glyph)| glyph.left >= area.x1 - 1.0);
            to_the_right.min_by(|(_, one), (_, other)| one.left.total_cmp(&other.left))
        };
        let above = || {
            let higher = upright().filter(|(_, glyph)| glyph.y < area.center().y);
            higher.max_by(|(_, one), (_, other)| one.y.total_cmp(&other.y).then(one.left.total_cmp(&other.left)))
        };
        let (index, y, size) = if let Some((index, label)) = before {
            (index + 1, label.y, label.size)
        } else if let Some((index, label)) = after() {
            (index, label.y, label.size)
        } else if let Some((index, label)) = above() {
            (index + 1, area.y0 + label.size, label.size)
        } else {
            (0, area.y0 + DEFAULT_SIZE, DEFAULT_SIZE)
        };
        // A wide field takes no room, since the page may have a line of dots or underscores there.
        let right = if area.width() < 2.0 * size { area.x1 } else { area.x0 };
        (index, Glyph { text: format!(" {value} "), left: area.x0, right, y, size, angle: 0 })
    }
}

/// Puts each value where a reader comes to it: in the line that it is part of, or else after the line above it.
pub fn insert(mut fields: Vec<Field>, mut glyphs: Vec<Glyph>) -> Vec<Glyph> {
    fields.sort_by(|one, other| one.area.y0.total_cmp(&other.area.y0));
    for row in fields.chunk_by_mut(|field, next| next.area.y0 - field.area.y0 < SAME_ROW) {
        row.sort_by(|one, other| one.area.x0.total_cmp(&other.area.x0));
        if let [alone] = row {
            alone.mark_label_above(&mut glyphs);
        }
    }
    let mut all: Vec<_> = fields.into_iter().map(|field| field.place(&glyphs)).collect();
    all.extend(glyphs.into_iter().enumerate());
    // The sort is stable, so a value stays before the glyph that has the same index.
    all.sort_by_key(|(index, _)| *index);
    all.into_iter().map(|(_, glyph)| glyph).collect()
}
