//! Reads what was filled into a page's form, and puts it among the page's glyphs. A form's values are stored apart from its
//! labels, and are drawn after all of them, if at all.

use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Point, Rect};
use hayro_interpret::{RectExt, TransformExt};

use super::drawing::{Glyph, decode};
use super::fragments::{self, Fragment, is_space};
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

/// How a box reads if it is empty, and if it is ticked.
pub const BOXES: [&str; 2] = ["[ ]", "[x]"];

pub struct Field {
    value: String,
    /// Where it is on the page, with `y0` at its top.
    pub area: Rect,
}

/// The fields of a page that have a value.
pub fn fields(page: &Page) -> Vec<Field> {
    let transform = page.initial_transform(true).to_kurbo();
    let to_field = |widget: Dict| {
        let is_shown = widget.get::<u32>(b"F").unwrap_or(0) & HIDDEN == 0;
        let value = value(&widget).filter(|value| is_shown && !value.trim().is_empty())?;
        Some(Field { value, area: transform.transform_rect_bbox(widget.get::<object::Rect>(b"Rect")?.to_kurbo()) })
    };
    let annotations = page.raw().get::<Array>(b"Annots");
    annotations.iter().flat_map(|all| all.filter_iter::<Dict>()).filter_map(to_field).collect()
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
    match &*kind {
        b"Tx" if flags & PASSWORD == 0 => Some(strings(inherited(widget, b"V")?).concat()),
        b"Ch" => {
            let chosen = strings(inherited(widget, b"V")?);
            Some(chosen.into_iter().map(|choice| shown_as(widget, choice)).collect::<Vec<_>>().join(", "))
        }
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
    matches!(state, Some(Object::Name(state)) if !matches!(&*state, b"Off" | b""))
}

impl Field {
    /// The field that drew these glyphs, unless they are all spaces.
    pub fn from_glyphs(glyphs: Vec<Glyph>) -> Option<Self> {
        let lines = fragments::group(glyphs, &[]);
        let areas = lines.iter().map(|line| Rect::new(line.left, line.y - line.size, line.right, line.y));
        let area = areas.reduce(|all, line| all.union(line))?;
        Some(Self { value: lines.into_iter().map(|line| line.text).collect::<Vec<_>>().join(" "), area })
    }

    pub fn covers(&self, x: f64, y: f64) -> bool {
        self.area.inflate(1.0, 1.0).contains(Point::new(x, y))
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
pub fn insert(mut fields: Vec<Field>, glyphs: Vec<Glyph>) -> Vec<Glyph> {
    fields.sort_by(|one, other| one.area.y0.total_cmp(&other.area.y0));
    for row in fields.chunk_by_mut(|field, next| next.area.y0 - field.area.y0 < SAME_ROW) {
        row.sort_by(|one, other| one.area.x0.total_cmp(&other.area.x0));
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
        let is_between = |other: &Fragment| is_beside(&fragments[index], other) && other.left < value.left;
        (!value.text.ends_with(':') && !fragments.iter().any(is_between)).then_some(index)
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
