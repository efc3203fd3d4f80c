//! Reads what was filled into a page's form, and puts it among the page's glyphs. A form's values are stored apart from its
//! labels, and are drawn after all of them, if at all.

use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Point, Rect};
use hayro_interpret::{RectExt, TransformExt};

use super::drawing::{Glyph, decode};
use super::fragments::{self, Fragment, is_right_to_left, is_space};
use super::layout::{is_beside, is_stacked};

/// How far up its tree of fields a widget is followed, as the tree may have a loop.
const MAX_PARENTS: usize = 32;
/// The flags of an annotation that is not shown.
const HIDDEN: u32 = 1 << 1 | 1 << 5;
/// Flags of a field.
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
/// The size of a value on a page that has no other text.
const DEFAULT_SIZE: f64 = 10.0;
/// Fields whose tops are less than this many points apart are in one row.
const SAME_ROW: f64 = 3.0;
const MAX_LABEL_WORDS: usize = 6;
/// Text that is this many times the font's size from a label may be another column.
const FAR_GAP: f64 = 12.0;

/// How a box reads if it is empty, and if it is ticked.
pub const BOXES: [&str; 2] = ["[ ]", "[x]"];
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
        for (annotation, area) in shown_annotations(page) {
            match value(&annotation) {
                Some(value) if value.trim().is_empty() => blanks.push(Field { value: BLANK.to_owned(), area }),
                Some(value) => fields.push(Field { value, area }),
                None if annotation.get::<Name>(b"Subtype").as_deref() == Some(b"FreeText") => typed_notes.push(area),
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

/// Each with where it is on the page.
fn shown_annotations<'a>(page: &Page<'a>) -> Vec<(Dict<'a>, Rect)> {
    let transform = page.initial_transform(true).to_kurbo();
    let with_area = |annotation: Dict<'a>| {
        let area = transform.transform_rect_bbox(annotation.get::<object::Rect>(b"Rect")?.to_kurbo());
        (annotation.get::<u32>(b"F").unwrap_or(0) & HIDDEN == 0).then_some((annotation, area))
    };
    let annotations = page.raw().get::<Array>(b"Annots");
    annotations.iter().flat_map(|all| all.filter_iter::<Dict>()).filter_map(with_area).collect()
}

fn covers(area: &Rect, x: f64, y: f64) -> bool {
    area.inflate(1.0, 1.0).contains(Point::new(x, y))
}

fn is_word(glyph: &Glyph) -> bool {
    glyph.text.ends_with(char::is_alphanumeric)
}

/// A widget's own entry, or else that of the nearest field above it.
fn inherited<'a>(widget: &Dict<'a>, key: &[u8]) -> Option<Object<'a>> {
    let fields = std::iter::successors(Some(widget.clone()), |field| field.get::<Dict>(b"Parent"));
    fields.take(MAX_PARENTS).find_map(|field| field.get::<Object>(key))
}

fn value(widget: &Dict) -> Option<String> {
    let Object::Name(kind) = inherited(widget, b"FT")? else { return None };
    let flags = match inherited(widget, b"Ff") {
        Some(Object::Number(flags)) => flags.as_i64() as u32,
        _ => 0,
    };
    let stored = || inherited(widget, b"V").map(strings).unwrap_or_default();
    match &*kind {
        b"Tx" if flags & PASSWORD == 0 => Some(stored().concat()),
        b"Ch" => Some(stored().into_iter().map(|choice| shown_as(widget, choice)).collect::<Vec<_>>().join(", ")),
        b"Btn" if flags & PUSH_BUTTON == 0 => Some(BOXES[usize::from(is_ticked(widget))].to_owned()),
        _ => None,
    }
}

/// One string, or each of an array of them.
fn strings(object: Object) -> Vec<String> {
    match object {
        Object::String(text) => vec![decode(text.as_bytes())],
        Object::Stream(text) => text.decoded_data().iter().map(|bytes| decode(bytes)).collect(),
        Object::Array(texts) => texts.filter_iter::<object::String>().map(|text| decode(text.as_bytes())).collect(),
        _ => Vec::new(),
    }
}

/// A list may store one word for a choice, and show another.
fn shown_as(widget: &Dict, choice: String) -> String {
    let Some(Object::Array(options)) = inherited(widget, b"Opt") else { return choice };
    let pair = options.filter_iter::<Object>().map(strings).find(|pair| pair.first() == Some(&choice));
    pair.and_then(|mut pair| pair.pop()).unwrap_or(choice)
}

/// The buttons of a group share one value, so each one's own state comes first.
fn is_ticked(widget: &Dict) -> bool {
    let state = widget.get::<Name>(b"AS").map(Object::Name).or_else(|| inherited(widget, b"V"));
    let Some(Object::Name(state)) = state else { return false };
    let own_states = widget.get::<Dict>(b"AP").and_then(|appearances| appearances.get::<Dict>(b"N"));
    let is_own = widget.contains_key(b"AS") || own_states.is_none_or(|states| states.contains_key(&*state));
    is_own && !matches!(&*state, b"Off" | b"")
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
        let is_in_line = |glyph: &Glyph| (self.area.y0..self.area.y1).contains(&(glyph.y - 0.4 * glyph.size));
        if glyphs.iter().any(|glyph| is_in_line(glyph) && !is_space(glyph)) {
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
        let in_line = || upright().filter(|(_, glyph)| (area.y0..area.y1).contains(&(glyph.y - 0.4 * glyph.size)));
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

/// A form that has been printed has no fields. Its values are plain text, which may still be drawn after all the labels. So
/// a block of lines that each have a label such as `Staff:` on their left is taken apart, and each put after its label.
pub fn pair_with_labels(fragments: Vec<Fragment>) -> Vec<Fragment> {
    let is_unanswered = |index: &usize| {
        let label = &fragments[*index];
        label.text.ends_with(':')
            && label.text.split(' ').count() <= MAX_LABEL_WORDS
            && !fragments.get(index + 1).is_some_and(|next| is_beside(label, next))
    };
    let labels: Vec<_> = (0..fragments.len()).filter(is_unanswered).collect();
    let label_of = |value: &Fragment| {
        let on_its_left = labels.iter().filter(|index| is_beside(&fragments[**index], value));
        let index = *on_its_left.max_by(|one, other| fragments[**one].left.total_cmp(&fragments[**other].left))?;
        let label = &fragments[index];
        let is_between = |other: &Fragment| is_beside(label, other) && other.left < value.left;
        let is_answer_below = |next: &Fragment| is_stacked(label, next) && !next.text.ends_with(':');
        let is_other_column =
            value.left - label.right > FAR_GAP * label.size && fragments.get(index + 1).is_some_and(is_answer_below);
        (!value.text.ends_with(':') && !is_other_column && !fragments.iter().any(is_between)).then_some(index)
    };
    let mut places = Vec::new();
    for block in fragments.chunk_by(is_stacked) {
        match block.iter().map(label_of).collect::<Option<Vec<_>>>() {
            Some(labels) => places.extend(labels.into_iter().map(|label| (label, true))),
            None => places.extend((places.len()..places.len() + block.len()).map(|own| (own, false))),
        }
    }
    let mut placed: Vec<_> = places.into_iter().zip(fragments).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, fragment)| fragment).collect()
}
