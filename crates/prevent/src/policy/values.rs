//! Defines the values of a policy that are validated while they are read, each with its part of the schema.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use outlive_model::text::{did_you_mean, quoted};
use outlive_model::yaml::config::{integer, must_be, must_be_one_of};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::PolicySetting;
use crate::finding::Level;
use crate::rules::{self, BARE_POD, Rule};

const VERSION: i64 = 1;
const WEEK_SECONDS: i64 = 7 * 24 * 3600;
const REWRITE: &str = "rewrite";

static RULE_IDS: LazyLock<Vec<&str>> = LazyLock::new(|| rules::ids().collect());

pub struct PolicyVersion;

impl<'de> Deserialize<'de> for PolicyVersion {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match integer(input)? {
            Some(VERSION) => Ok(PolicyVersion),
            _ => Err(Error::custom(format!("this outlive reads policies of \"version: {VERSION}\""))),
        }
    }
}

impl JsonSchema for PolicyVersion {
    fn schema_name() -> Cow<'static, str> {
        "PolicyVersion".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"const": VERSION})
    }
}

pub struct TolerationSeconds(pub i64);

impl<'de> Deserialize<'de> for TolerationSeconds {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match integer(input)? {
            Some(seconds @ 0..=WEEK_SECONDS) => Ok(TolerationSeconds(seconds)),
            _ => Err(must_be(&format!("whole seconds from 0 to {WEEK_SECONDS} (a week)"))),
        }
    }
}

impl JsonSchema for TolerationSeconds {
    fn schema_name() -> Cow<'static, str> {
        "TolerationSeconds".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": 0, "maximum": WEEK_SECONDS})
    }
}

// A pattern is a name, or a prefix that ends in `*`.
#[derive(Deserialize, JsonSchema)]
pub struct Pattern(#[schemars(pattern(r"\S"))] pub String);

// Only people read a reason, so a number or a word such as `yes` is accepted too.
#[derive(JsonSchema)]
#[schemars(with = "String", extend("type" = ["string", "number", "boolean"]))]
pub struct ExemptionReason(pub String);

impl<'de> Deserialize<'de> for ExemptionReason {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::Array(_) | Value::Object(_) => Err(must_be("text")),
            Value::String(text) => Ok(ExemptionReason(text)),
            other => Ok(ExemptionReason(other.to_string())),
        }
    }
}

pub struct Until {
    pub written: String,
    pub time: Timestamp,
}

impl<'de> Deserialize<'de> for Until {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let written = String::deserialize(input).unwrap_or_default();
        match written.parse().ok().or_else(|| end_of_day(&written)) {
            Some(time) => Ok(Until { written, time }),
            None => Err(must_be("a date such as 2027-03-31, or a time such as 2027-03-31T18:00:00Z")),
        }
    }
}

/// An exemption with a date lasts until the end of that day in UTC.
fn end_of_day(date: &str) -> Option<Timestamp> {
    let date = civil::Date::strptime("%Y-%m-%d", date).ok()?;
    let midnight = date.tomorrow().and_then(|next_day| TimeZone::UTC.to_timestamp(next_day.into()));
    Some(midnight.unwrap_or(Timestamp::MAX))
}

impl JsonSchema for Until {
    fn schema_name() -> Cow<'static, str> {
        "Until".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[+-]?[0-9]{4,6}-?[0-9]{1,2}-?[0-9]{1,2}"})
    }
}

pub struct RuleId(pub &'static Rule);

impl<'de> Deserialize<'de> for RuleId {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let id = String::deserialize(input)?;
        match rules::by_id(&id) {
            Some(rule) => Ok(RuleId(rule)),
            None => {
                Err(Error::custom(format!("unknown rule {}{}", quoted(&id), did_you_mean(&id, rules::ids()))))
            }
        }
    }
}

impl JsonSchema for RuleId {
    fn schema_name() -> Cow<'static, str> {
        "RuleId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"enum": *RULE_IDS})
    }
}

/// This is the `rules` section. Its fields come from the list of rules, so a new rule needs no change here.
pub struct Levels(pub Vec<PolicySetting>);

impl<'de> Deserialize<'de> for Levels {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_struct("Levels", RULE_IDS.as_slice(), LevelsVisitor)
    }
}

struct LevelsVisitor;

impl<'de> Visitor<'de> for LevelsVisitor {
    type Value = Levels;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a mapping of rules to levels")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Levels, A::Error> {
        let mut settings = Vec::new();
        while let Some(RuleId(rule)) = map.next_key()? {
            if let Some(setting) = map.next_value_seed(LevelOf(rule))? {
                settings.push(setting);
            }
        }
        Ok(Levels(settings))
    }
}

impl JsonSchema for Levels {
    fn schema_name() -> Cow<'static, str> {
        "Levels".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut properties = Map::new();
        for rule in rules::ALL {
            let mut choices: Vec<_> = LevelOf(rule).choices().into_iter().map(Value::from).collect();
            choices.push(Value::Null);
            let level = json!({"description": rule.summary, "enum": choices, "default": rule.default.name()});
            properties.insert(rule.id.into(), level);
        }
        json_schema!({"type": "object", "additionalProperties": false, "properties": properties})
    }
}

/// Reads the level of one rule.
struct LevelOf(&'static Rule);

impl LevelOf {
    fn choices(&self) -> Vec<&'static str> {
        let mut choices = Level::ALL.map(Level::name).to_vec();
        if self.0 == &BARE_POD {
            choices.push(REWRITE);
        }
        choices
    }
}

impl<'de> DeserializeSeed<'de> for LevelOf {
    /// A rule without a value sets nothing, and gives `None`.
    type Value = Option<PolicySetting>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Option<PolicySetting>, D::Error> {
        let value = Value::deserialize(input)?;
        if value.is_null() {
            return Ok(None);
        }
        let word = value.as_str().unwrap_or_default();
        if !self.choices().contains(&word) {
            return Err(must_be_one_of(word, &self.choices()));
        }
        match Level::ALL.into_iter().find(|level| level.name() == word) {
            Some(level) => Ok(Some(PolicySetting::Level(self.0, level))),
            None => Ok(Some(PolicySetting::Rewrite)),
        }
    }
}
