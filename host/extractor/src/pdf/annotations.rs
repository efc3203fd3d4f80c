//! Reads a page's annotations, and the values that a form's fields store in them.

use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::Rect;
use hayro_interpret::{RectExt, TransformExt};

use super::drawing::decode;

/// How far up its tree of fields a widget is followed, as the tree may have a loop.
const MAX_PARENTS: usize = 32;
/// The flags of an annotation that is not shown.
const HIDDEN: u32 = 1 << 1 | 1 << 5;
/// Flags of a field.
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;

/// How a box reads if it is empty, and if it is ticked.
pub const BOXES: [&str; 2] = ["[ ]", "[x]"];

pub fn all<'a>(page: &Page<'a>) -> Vec<Dict<'a>> {
    page.raw().get::<Array>(b"Annots").iter().flat_map(|all| all.filter_iter::<Dict>()).collect()
}

pub fn is_kind(annotation: &Dict, kind: &[u8]) -> bool {
    annotation.get::<Name>(b"Subtype").as_deref() == Some(kind)
}

/// Those that are not hidden, each with where it is on the page.
pub fn shown<'a>(page: &Page<'a>) -> Vec<(Dict<'a>, Rect)> {
    let transform = page.initial_transform(true).to_kurbo();
    let with_area = |annotation: Dict<'a>| {
        let area = transform.transform_rect_bbox(annotation.get::<object::Rect>(b"Rect")?.to_kurbo());
        (annotation.get::<u32>(b"F").unwrap_or(0) & HIDDEN == 0).then_some((annotation, area))
    };
    all(page).into_iter().filter_map(with_area).collect()
}

/// A widget's own entry, or else that of the nearest field above it.
fn inherited<'a>(widget: &Dict<'a>, key: &[u8]) -> Option<Object<'a>> {
    let fields = std::iter::successors(Some(widget.clone()), |field| field.get::<Dict>(b"Parent"));
    fields.take(MAX_PARENTS).find_map(|field| field.get::<Object>(key))
}

/// It is `None` for a password, a push button, and an annotation that is no field.
pub fn field_value(widget: &Dict) -> Option<String> {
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
