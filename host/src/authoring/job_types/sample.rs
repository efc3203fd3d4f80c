//! Makes a small value that meets a schema.

use serde_json::{Map, Value, json};

use super::schema::{Identity, Kind, MAX_DEPTH, Schema, list};

/// About how many bytes a sample may have. Each value that is tried counts too, so this also limits the time.
const MAX_SIZE: usize = 100_000;
/// The size after which a value that may be null is null.
const SMALL_SIZE: usize = 2_000;

/// A string of each `format` that a plain word doesn't meet.
const FORMATS: [(&str, &str); 13] = [
    ("date", "2000-01-01"),
    ("date-time", "2000-01-01T00:00:00Z"),
    ("duration", "P1D"),
    ("email", "sample@example.com"),
    ("evidence-uri", "evidence://sample"),
    ("idn-email", "sample@example.com"),
    ("ipv4", "192.0.2.1"),
    ("ipv6", "2001:db8::1"),
    ("iri", "https://example.com/"),
    ("json-pointer", "/sample"),
    ("time", "00:00:00Z"),
    ("uri", "https://example.com/"),
    ("uuid", "00000000-0000-4000-8000-000000000000"),
];

/// A small value that meets a schema, as far as can be told without a validator.
///
/// It ignores `pattern`, `not` and `if`, so a schema that has those should give an example. It is null if the schema
/// requires a value that is endless, deeper than `MAX_DEPTH` or larger than `MAX_SIZE`.
pub fn sample(schema: &Value) -> Value {
    Sampler { room: MAX_SIZE, enclosing: Vec::new() }.value(&Schema::new(schema), 0).unwrap_or_default()
}

struct Sampler {
    /// What is left of `MAX_SIZE`.
    room: usize,
    /// The schemas of the values that the current one is inside.
    enclosing: Vec<Identity>,
}

impl Sampler {
    /// Each `variant` gives another value where that is easy, for an array whose items must differ.
    fn value(&mut self, schema: &Schema, variant: usize) -> Option<Value> {
        // Finding a later variant means passing over the earlier ones.
        self.spend(4 + variant)?;
        if let Some(given) = given(schema, variant) {
            self.spend(given.to_string().len())?;
            return Some(given.clone());
        }
        if self.enclosing.len() >= MAX_DEPTH {
            return None;
        }
        if let Some(alternatives) = schema.open_alternatives().next() {
            // This counts as a level, since alternatives can lead to more alternatives.
            self.enclosing.push(Identity::new());
            let found =
                alternatives.iter().find_map(|alternative| self.value(&schema.clone().and(alternative), variant));
            self.enclosing.pop();
            return found;
        }
        let mut kinds = schema.kinds();
        if kinds == Kind::ALL {
            return Some(if variant == 0 { json!({}) } else { json!(variant) });
        }
        // A case file is TOML, which has no null. So null comes last, until the sample is no longer small.
        if kinds.first() == Some(&Kind::Null) && MAX_SIZE - self.room < SMALL_SIZE {
            kinds.rotate_left(1);
        }
        kinds.iter().find_map(|kind| match kind {
            Kind::Null => Some(Value::Null),
            Kind::Boolean => Some(json!(variant % 2 == 1)),
            Kind::Integer | Kind::Number => Some(number(schema, variant)),
            Kind::String => self.string(schema, variant),
            Kind::Array => self.inside(schema, |sampler| sampler.array(schema)),
            Kind::Object => self.inside(schema, |sampler| sampler.object(schema, variant)),
        })
    }

    fn spend(&mut self, size: usize) -> Option<()> {
        let left = self.room.checked_sub(size);
        self.room = left.unwrap_or(0);
        left.map(drop)
    }

    /// Makes an array or an object, unless it would have to contain itself.
    fn inside(&mut self, schema: &Schema, make: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        let identity = schema.identity();
        if !identity.is_empty() && self.enclosing.contains(&identity) {
            return None;
        }
        self.enclosing.push(identity);
        let made = make(self);
        self.enclosing.pop();
        made
    }

    fn string(&mut self, schema: &Schema, variant: usize) -> Option<Value> {
        if let Some((_, text)) = FORMATS.iter().find(|(name, _)| schema.all("format").any(|format| format == name)) {
            self.spend(text.len())?;
            return Some(json!(text));
        }
        let word = if variant == 0 { "sample".to_owned() } else { format!("{variant}sample") };
        let longest = counts(schema, "maxLength").min().unwrap_or(usize::MAX);
        let length = counts(schema, "minLength").fold(word.len().min(longest), usize::max);
        self.spend(length)?;
        Some(Value::String(word.chars().cycle().take(length).collect()))
    }

    fn array(&mut self, schema: &Schema) -> Option<Value> {
        let length = counts(schema, "minItems").max().unwrap_or(0);
        let must_differ = schema.all("uniqueItems").any(|unique| unique == true);
        (0..length).map(|index| self.value(&schema.item(index), if must_differ { index } else { 0 })).collect()
    }

    fn object(&mut self, schema: &Schema, variant: usize) -> Option<Value> {
        let mut fields = Map::new();
        let required = schema.required();
        let fewest = counts(schema, "minProperties").fold(required.len(), usize::max);
        let keys = schema.keys();
        let listed = required.iter().chain(keys.difference(&required)).map(|key| (*key).to_owned());
        for key in listed.chain((1..).map(|number| format!("key{number}"))).take(fewest) {
            self.spend(key.len())?;
            let value = self.value(&schema.field(&key), variant)?;
            fields.insert(key, value);
        }
        Some(Value::Object(fields))
    }
}

/// A value other than null that the schema itself gives. A default or an example of the wrong type is passed over.
fn given<'a>(schema: &Schema<'a>, variant: usize) -> Option<&'a Value> {
    let kinds = schema.kinds();
    let choices = schema.choices();
    let fits = |value: &&Value| match &choices {
        Some(choices) => choices.contains(value),
        None => kinds.contains(&Kind::of(value)),
    };
    let suggested: Vec<_> = schema.all("default").chain(schema.all("examples").flat_map(list)).filter(fits).collect();
    let others = choices.iter().flatten().copied().filter(|choice| !suggested.contains(choice));
    suggested.iter().copied().chain(others).filter(|value| !value.is_null()).nth(variant)
}

fn counts<'a>(schema: &'a Schema, keyword: &'a str) -> impl Iterator<Item = usize> {
    schema.all(keyword).filter_map(Value::as_u64).map(|count| usize::try_from(count).unwrap_or(usize::MAX))
}

/// A number near zero that is within the bounds. It is whole if it can be.
fn number(schema: &Schema, variant: usize) -> Value {
    let bounds = |keyword| schema.all(keyword).filter_map(Value::as_f64);
    let is_within = |number: &f64| {
        bounds("minimum").all(|bound| *number >= bound)
            && bounds("maximum").all(|bound| *number <= bound)
            && bounds("exclusiveMinimum").all(|bound| *number > bound)
            && bounds("exclusiveMaximum").all(|bound| *number < bound)
    };
    let low = bounds("minimum").chain(bounds("exclusiveMinimum")).fold(f64::NEG_INFINITY, f64::max);
    let high = bounds("maximum").chain(bounds("exclusiveMaximum")).fold(f64::INFINITY, f64::min);
    let step = bounds("multipleOf").find(|step| *step > 0.0).unwrap_or(1.0);

    let direction = if high <= 0.0 { -1.0 } else { 1.0 };
    let start = (0.0_f64.max(low).min(high) / step).trunc();
    let multiples = (0..variant + 3).map(|steps| (start + direction * steps as f64) * step);
    let chosen = multiples.filter(is_within).nth(variant).unwrap_or(low.midpoint(high));
    let whole = chosen as i64;
    if whole as f64 == chosen { json!(whole) } else { json!(chosen) }
}
