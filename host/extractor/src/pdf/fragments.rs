//! Groups a page's glyphs into words, and the words into fragments. Distances here are multiples of the font's size.

use hayro_interpret::kurbo::Rect;
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::drawing::Glyph;
use crate::blocks::raised;

const WORD_GAP: f64 = 0.13;
const CELL_GAP: f64 = 1.2;
/// On a page that draws its spaces, a gap with no space in it is between cells from this width on.
const EMPTY_GAP: f64 = 0.9;
/// Justified text can stretch a space this far.
const STRETCHED_SPACE: f64 = 2.0;
/// A superscript is less than this above its line.
pub const SAME_LINE: f64 = 0.5;
const MAX_FOOTER_FRAGMENTS: usize = 6;

/// Text on one line with no wide gap in it: a line of a paragraph, or of a table's cell.
pub struct Fragment {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub y: f64,
    pub size: f64,
    pub angle: i32,
}

/// `rules` are the page's upright lines, from left to right.
pub fn group(mut glyphs: Vec<Glyph>, rules: &[Rect]) -> Vec<Fragment> {
    // The parts of a line of Arabic or Hebrew may be drawn in any order.
    for line in glyphs.chunk_by_mut(is_same_line).filter(|line| line.iter().any(|glyph| is_right_to_left(&glyph.text)))
    {
        line.sort_by(|one, other| one.left.total_cmp(&other.left));
        // The whole line is turned round later, but the letters of a ligature or a form's value are in their order already.
        for glyph in line.iter_mut().filter(|glyph| is_right_to_left(&glyph.text)) {
            glyph.text = in_reading_order(std::mem::take(&mut glyph.text));
        }
    }
    let cell_gap = if glyphs.iter().any(is_space) { EMPTY_GAP } else { CELL_GAP };
    let is_same_fragment = |glyph: &Glyph, next: &Glyph| {
        let widest = if is_space(glyph) || is_space(next) { STRETCHED_SPACE } else { cell_gap };
        is_same_line(glyph, next) && (-1.5..widest).contains(&gap(glyph, next)) && !is_ruled_off(glyph, next, rules)
    };
    let mut fragments: Vec<_> = glyphs.chunk_by(is_same_fragment).filter_map(fragment).collect();
    // A footer may be drawn first, and would then pass for the document's title.
    let is_footer = |count: &usize| {
        let (first, rest) = fragments.split_at(*count);
        first
            .iter()
            .all(|footer| rest.iter().all(|other| other.angle == footer.angle && other.y + other.size < footer.y))
    };
    let footer = (1..fragments.len().min(MAX_FOOTER_FRAGMENTS + 1)).rfind(is_footer).unwrap_or(0);
    fragments.rotate_left(footer);
    fragments
}

pub fn is_space(glyph: &Glyph) -> bool {
    glyph.text.trim().is_empty()
}

fn gap(glyph: &Glyph, next: &Glyph) -> f64 {
    (next.left - glyph.right) / glyph.size.max(next.size)
}

/// Whether a line runs between two glyphs, however little room there is.
fn is_ruled_off(glyph: &Glyph, next: &Glyph, rules: &[Rect]) -> bool {
    let to_the_right = &rules[rules.partition_point(|rule| rule.x0 < glyph.right)..];
    let mut between = to_the_right.iter().take_while(|rule| rule.x1 <= next.left);
    glyph.angle == 0
        && gap(glyph, next) > WORD_GAP
        && between.any(|rule| rule.y0 < glyph.y - glyph.size / 2.0 && rule.y1 > glyph.y)
}

fn is_same_line(glyph: &Glyph, next: &Glyph) -> bool {
    glyph.angle == next.angle && (glyph.y - next.y).abs() < SAME_LINE * glyph.size.max(next.size)
}

pub fn is_right_to_left(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|character| matches!(bidi_class(character), BidiClass::R | BidiClass::AL))
}

fn fragment(glyphs: &[Glyph]) -> Option<Fragment> {
    let first = glyphs.iter().position(|glyph| !is_space(glyph))?;
    let last = glyphs.iter().rposition(|glyph| !is_space(glyph))?;
    let glyphs = &glyphs[first..=last];
    // The glyph of middle size is neither a superscript nor a large first letter.
    let mut by_size: Vec<_> = glyphs.iter().collect();
    by_size.sort_by(|one, other| one.size.total_cmp(&other.size));
    let usual = by_size[by_size.len() / 2];
    Some(Fragment {
        text: in_reading_order(spell(glyphs, usual)),
        left: glyphs[0].left,
        right: glyphs[glyphs.len() - 1].right,
        y: usual.y,
        size: usual.size,
        angle: usual.angle,
    })
}

/// Joins glyphs, with a space wherever there is room for one.
fn spell(glyphs: &[Glyph], usual: &Glyph) -> String {
    let word_gap = letter_spacing(glyphs) + WORD_GAP;
    let mut text = glyphs[0].text.clone();
    for pair in glyphs.windows(2) {
        let (previous, glyph) = (&pair[0], &pair[1]);
        let gap = gap(previous, glyph);
        let is_on_top = gap < -0.2;
        // Bold can be faked by drawing each glyph twice.
        if is_on_top && glyph.text == previous.text && (glyph.left - previous.left).abs() < 0.1 * glyph.size {
            continue;
        }
        // TeX draws an accent and its letter as two glyphs, in either order.
        match (as_combining(&previous.text), as_combining(&glyph.text)) {
            (Some(accent), None) if is_on_top => {
                text.pop();
                text += &glyph.text.replace('ı', "i");
                text.push(accent);
            }
            (None, Some(accent)) if is_on_top => text.push(accent),
            _ => {
                if gap > word_gap {
                    text.push(' ');
                }
                // A footnote's mark must not become part of the word or the number before it.
                let is_raised = glyph.size < 0.85 * usual.size && usual.y - glyph.y > 0.2 * usual.size;
                text += &if is_raised { raised(&glyph.text) } else { glyph.text.clone() };
            }
        }
    }
    text
}

/// The room that this text has between the letters of a word.
fn letter_spacing(glyphs: &[Glyph]) -> f64 {
    let is_letter = |glyph: &Glyph| glyph.text.starts_with(char::is_alphabetic);
    let between_letters = glyphs.windows(2).filter(|pair| pair.iter().all(is_letter));
    let mut gaps: Vec<_> = between_letters.map(|pair| gap(&pair[0], &pair[1])).collect();
    gaps.sort_by(f64::total_cmp);
    if gaps.len() < 3 { 0.0 } else { gaps[gaps.len() / 2].clamp(0.0, 0.6) }
}

/// The combining form of an accent that stands alone.
fn as_combining(text: &str) -> Option<char> {
    match text {
        "`" => Some('\u{300}'),
        "ˆ" => Some('\u{302}'),
        "ˇ" => Some('\u{30c}'),
        "´" | "¨" | "˜" | "¯" | "˘" | "˙" | "˚" | "˝" | "¸" | "˛" => {
            text.nfkd().find(|c| is_combining_mark(*c))
        }
        _ => None,
    }
}

/// Arabic and Hebrew are drawn from the left, which is their end.
fn in_reading_order(text: String) -> String {
    if !is_right_to_left(&text) {
        return text;
    }
    let latin_letters = text.chars().filter(char::is_ascii_alphabetic).count();
    let level = if latin_letters * 2 > text.chars().count() { Level::ltr() } else { Level::rtl() };
    ParagraphBidiInfo::new(&text, Some(level)).reorder_line(0..text.len()).into_owned()
}
