//! Model providers, their prices, and counts of the tokens used.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Money;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// Anthropic's Messages API.
    Anthropic,
    /// OpenAI's Responses API.
    Openai,
    /// Any server that speaks the Chat Completions API.
    Compatible,
}

impl Provider {
    /// The server that is used if the team names none.
    pub fn default_origin(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("https://api.anthropic.com"),
            Self::Openai => Some("https://api.openai.com"),
            Self::Compatible => None,
        }
    }

    /// The variable with which the vendor's own clients are pointed at another server.
    pub fn base_url_variable(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("ANTHROPIC_BASE_URL"),
            Self::Openai => Some("OPENAI_BASE_URL"),
            Self::Compatible => None,
        }
    }

    /// What people call its API.
    pub fn api(self) -> &'static str {
        match self {
            Self::Anthropic => "Anthropic's Messages API",
            Self::Openai => "OpenAI's Responses API",
            Self::Compatible => "the Chat Completions API",
        }
    }
}

/// Its name in a team file.
impl std::fmt::Display for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Anthropic => "anthropic",
            Self::Openai => "openai",
            Self::Compatible => "compatible",
        })
    }
}

/// A model's prices for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Prices {
    /// The price of input.
    pub input: f64,
    /// The price of output.
    pub output: f64,
    /// The price of input that is read from the provider's cache.
    pub cached: Option<f64>,
    /// The price of input that is written to the provider's cache.
    pub cache_write: Option<f64>,
}

impl Prices {
    /// Prices must be below this, which also rules out infinity.
    const MAX: f64 = 1e9;

    /// The four prices, with that of input in place of any that is left out.
    fn all(self) -> [f64; 4] {
        [self.input, self.output, self.cached.unwrap_or(self.input), self.cache_write.unwrap_or(self.input)]
    }

    pub fn are_valid(self) -> bool {
        self.all().iter().all(|price| (0.0..Self::MAX).contains(price))
    }

    /// The higher of each price.
    pub fn max(self, other: Self) -> Self {
        let (own, other) = (self.all(), other.all());
        let [input, output, cached, cache_write] = std::array::from_fn(|index| own[index].max(other[index]));
        Self { input, output, cached: Some(cached), cache_write: Some(cache_write) }
    }

    pub fn are_at_least(self, other: Self) -> bool {
        self.all().iter().zip(other.all()).all(|(own, other)| *own >= other)
    }

    /// The most that a call of this size can cost, however the provider's cache treats its input.
    pub fn most_for(self, input_tokens: u64, output_tokens: u64) -> Money {
        let [input, output, cached, cache_write] = self.all();
        // The price of a million tokens in dollars is the price of one token in millionths.
        Money::from_micros(input_tokens as f64 * input.max(cached).max(cache_write) + output_tokens as f64 * output)
    }

    /// How many tokens of output `money` pays for, after this much input.
    pub fn output_for(self, money: Money, input_tokens: u64) -> u64 {
        let left = money.minus(self.most_for(input_tokens, 0));
        if self.output > 0.0 { (left.0 as f64 / self.output) as u64 } else { u64::MAX }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Usage {
    /// This includes `cached_tokens`.
    pub input_tokens: u64,
    /// The input tokens that were read from the provider's cache.
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// The cost, in the currency of the model's prices. It is null if the model has no prices.
    pub cost: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        if let Some(cost) = more.cost {
            self.cost = Some(cost + self.cost.unwrap_or(0.0));
        }
    }
}
