//! Runs a page's drawing instructions, and records its glyphs and how much of it is pictures.

use hayro_interpret::font::{self, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::{self, Dict};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, ParamCurveExtrema, Point, Rect, Shape, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, RenderContent, SoftMask, TransformExt, interpret_page,
};

use super::forms::{self, Field, PageText};
use super::fragments::is_space;
use crate::Cause;

/// A glyph's own coordinates have this many units to the font's size.
const UNITS_PER_EM: f64 = 1000.0;
const UNKNOWN: &str = "\u{fffd}";
/// What the bytes from 0x80 to 0xa0 stand for in PDFDocEncoding. Its other letters are those of Latin-1.
const PDF_ENCODING: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";
/// A scan may carry this much real text, such as a stamp or a page number.
const MAX_STAMP_GLYPHS: usize = 150;
/// A page with no text and this many curves may have its letters drawn as shapes.
const MIN_OUTLINE_SEGMENTS: usize = 500;
/// A filled shape that is thinner than this many points is a line.
const MAX_RULE_WIDTH: f64 = 2.0;

/// A glyph, in coordinates that are turned so that its text runs to the right and the next line is at a larger `y`.
pub struct Glyph {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub y: f64,
    pub size: f64,
    /// The direction of its text on the page, in degrees.
    pub angle: i32,
}

#[derive(Default)]
pub struct Drawing {
    pub glyphs: Vec<Glyph>,
    /// The upright lines, such as those between a table's columns, from left to right.
    pub rules: Vec<Rect>,
    /// A form's fields may be laid over a scan, so they don't show that a page has text.
    glyphs_outside_fields: usize,
    page_area: f64,
    picture_area: f64,
    path_segments: usize,
    /// The marked sequences that are open.
    marks: Vec<Mark>,
    drawn_fields: Vec<Field>,
}

struct Mark {
    first_glyph: usize,
    /// The text that it says its glyphs stand for.
    actual_text: Option<String>,
    is_field: bool,
}

/// A string with no byte order mark is in PDF's own encoding, which `encoding_rs` doesn't have.
pub fn decode(string: &[u8]) -> String {
    let decode_byte = |byte: &u8| {
        let index = byte.checked_sub(0x80);
        index.and_then(|index| PDF_ENCODING.chars().nth(index.into())).unwrap_or(char::from(*byte))
    };
    match encoding_rs::Encoding::for_bom(string) {
        Some((encoding, _)) => encoding.decode(string).0.into_owned(),
        None => string.iter().map(decode_byte).collect(),
    }
}

impl Drawing {
    pub fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Self {
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let mut drawing = Self { page_area: bounds.area(), ..Self::default() };
        let mut draw = |render_content| {
            let settings = InterpreterSettings { render_content, ..InterpreterSettings::default() };
            let mut context =
                Context::new(page.initial_transform(true).to_kurbo(), bounds, cache, page.xref(), settings);
            interpret_page(page, &mut context, &mut drawing);
            drawing.marks.clear();
            std::mem::take(&mut drawing.glyphs)
        };
        let printed = draw(RenderContent::PAGE);
        let added = draw(RenderContent::ANNOTATIONS);
        let drawn_fields = std::mem::take(&mut drawing.drawn_fields);

        let mut text = PageText { printed, added, drawn_fields };
        let fields = text.take_fields(page);
        drawing.glyphs_outside_fields = text.printed.iter().chain(&text.added).filter(|glyph| !is_space(glyph)).count();
        drawing.glyphs = forms::insert(fields, text.printed);
        drawing.glyphs.append(&mut text.added);
        drawing.rules.sort_by(|one, other| one.x0.total_cmp(&other.x0));
        drawing
    }

    /// Why the page may say more than its glyphs do.
    pub fn flaw(&self) -> Option<Cause> {
        let shown = self.glyphs_outside_fields;
        let covered = self.picture_area / self.page_area;
        let is_only_picture = shown == 0 && (covered > 0.02 || self.path_segments > MIN_OUTLINE_SEGMENTS);
        if is_only_picture || (shown < MAX_STAMP_GLYPHS && covered > 0.25) {
            return Some(Cause::Scanned);
        }
        // Single unknown glyphs are bullets and symbols. Several in a row are a word.
        let is_unknown = |glyph: &Glyph| glyph.text == UNKNOWN;
        let has_unknown_word = self.glyphs.windows(4).any(|glyphs| glyphs.iter().all(is_unknown));
        has_unknown_word.then_some(Cause::Undecodable)
    }

    fn add_glyph(&mut self, glyph: &font::Glyph, transform: Affine, mode: WritingMode) {
        let mut text = match glyph.as_unicode() {
            Some(BfString::Char(character)) => character.to_string(),
            Some(BfString::String(text)) => text,
            None => UNKNOWN.to_owned(),
        };
        let is_private = |c: char| ('\u{e000}'..='\u{f8ff}').contains(&c);
        if text.contains(|c: char| is_private(c) || (c.is_control() && !c.is_whitespace())) {
            text = UNKNOWN.to_owned();
        }
        let advance = match glyph {
            font::Glyph::Outline(glyph) => glyph.advance_width(),
            font::Glyph::Type3(glyph) => glyph.advance_width(),
        };
        let origin = transform * Point::ZERO;
        let across = transform * Point::new(UNITS_PER_EM, 0.0) - origin;
        let up = transform * Point::new(0.0, UNITS_PER_EM) - origin;
        let (forward, ems) = match mode {
            WritingMode::Horizontal => (across, advance.map_or(0.5, |advance| f64::from(advance) / UNITS_PER_EM)),
            WritingMode::Vertical => (-up, 1.0),
        };
        let angle = forward.angle().to_degrees().round();
        let direction = Vec2::from_angle(angle.to_radians());
        let left = direction.dot(origin.to_vec2());
        let (right, y) = (left + ems * forward.length(), direction.cross(origin.to_vec2()));
        let size = up.length();
        if [left, right, y, size].iter().all(|number| number.is_finite()) && size > 0.0 {
            self.glyphs.push(Glyph { text, left, right, y, size, angle: angle as i32 });
        }
    }
}

impl<'a> Device<'a> for Drawing {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        for glyph in run.glyphs() {
            self.add_glyph(glyph, props.transform * glyph.transform(), run.writing_mode());
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.picture_area += props.transform.determinant().abs() * f64::from(image.width()) * f64::from(image.height());
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        self.path_segments += path.elements().len();
        let is_rule = |area: &Rect| area.width() < MAX_RULE_WIDTH && area.height() > 2.0 * MAX_RULE_WIDTH;
        let on_page = |area| props.transform.transform_rect_bbox(area);
        if let DrawMode::Fill(_) = mode {
            self.rules.extend(Some(on_page(path.bounding_box())).filter(is_rule));
        } else {
            self.rules
                .extend(path.segments().map(|side| on_page(ParamCurveExtrema::bounding_box(&side))).filter(is_rule));
        }
    }

    fn begin_marked_content(&mut self, tag: &[u8], properties: Option<&Dict<'_>>) {
        let actual = properties.and_then(|properties| properties.get::<object::String>(b"ActualText"));
        let actual_text = actual.map(|text| decode(text.as_bytes()));
        self.marks.push(Mark { first_glyph: self.glyphs.len(), actual_text, is_field: tag == b"Tx" });
    }

    fn end_marked_content(&mut self) {
        let Some(Mark { first_glyph, actual_text, is_field }) = self.marks.pop() else { return };
        let Some(glyphs @ [_, ..]) = self.glyphs.get_mut(first_glyph..) else { return };
        if let Some(actual) = actual_text {
            glyphs[0].right = glyphs.iter().map(|glyph| glyph.right).fold(f64::MIN, f64::max);
            glyphs[0].text = actual;
            self.glyphs.truncate(first_glyph + 1);
        } else if is_field && glyphs.iter().all(|glyph| glyph.angle == 0 && glyph.text != UNKNOWN) {
            self.drawn_fields.extend(Field::from_glyphs(self.glyphs.split_off(first_glyph)));
        }
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_clip(&mut self) {}
    fn pop_transparency_group(&mut self) {}
}
