//! A form that has been printed has no fields. Its values are plain text, which may still be drawn after all the labels. So
//! a block of lines that each have a label such as `Staff:` on their left is taken apart, and each put after its label.

use super::fragments::Fragment;
use super::layout::{is_beside, is_stacked};

const MAX_LABEL_WORDS: usize = 6;
/// Text that is this many times the font's size from a label may be another column.
const FAR_GAP: f64 = 12.0;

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
