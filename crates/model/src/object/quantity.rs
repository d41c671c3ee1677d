//! Reads amounts of resources, such as `500m` or `2Gi`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// This is one whole unit, such as a CPU or a Pod.
pub const ONE: i64 = 1000;

/// Amounts by resource name, in thousandths of a unit. A resource that is not named has 0.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Quantities(Vec<(Box<str>, i64)>);

impl Quantities {
    pub fn get(&self, name: &str) -> i64 {
        self.find(name).unwrap_or(0)
    }

    /// Returns `None` for a resource that is not named.
    pub fn find(&self, name: &str) -> Option<i64> {
        self.iter().find(|(each, _)| *each == name).map(|(_, amount)| amount)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }

    pub fn set(&mut self, name: &str, amount: i64) {
        match self.0.iter_mut().find(|(each, _)| **each == *name) {
            Some(entry) => entry.1 = amount,
            None => self.0.push((name.into(), amount)),
        }
    }

    /// Combines each amount in `other` with the amount of the same resource in `self`.
    pub fn merge(&mut self, other: &Quantities, combine: fn(i64, i64) -> i64) {
        for (name, amount) in other.iter() {
            self.set(name, combine(self.get(name), amount));
        }
    }
}

impl<'de> Deserialize<'de> for Quantities {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let amount = |(name, value): (Box<str>, Value)| {
            let units = match &value {
                Value::String(text) => units(text),
                Value::Null => Some(0.0),
                other => other.as_f64(),
            };
            let units = units
                .ok_or_else(|| serde::de::Error::custom(format_args!("{name} is not a valid quantity")))?;
            Ok((name, (units * ONE as f64).round() as i64))
        };
        BTreeMap::deserialize(input)?.into_iter().map(amount).collect::<Result<_, _>>().map(Quantities)
    }
}

/// The names of the resources that a device plugin hands out, such as `nvidia.com/gpu`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ExtendedResources(pub Box<[Box<str>]>);

impl<'de> Deserialize<'de> for ExtendedResources {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(ExtendedResources::default())
    }
}

impl<'de> Visitor<'de> for ExtendedResources {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct ResourceName<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut names = Vec::new();
        while let Some((ResourceName(name), IgnoredAny)) = map.next_entry()? {
            if name.contains('/') && !name.contains("kubernetes.io/") {
                names.push(name.into());
            }
        }
        Ok(ExtendedResources(names.into()))
    }
}

fn units(text: &str) -> Option<f64> {
    let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let power = |letter: &str| {
        ["K", "M", "G", "T", "P", "E"].iter().position(|each| each.eq_ignore_ascii_case(letter))
    };
    let scale = match suffix {
        "" => 1.0,
        "n" => 1e-9,
        "u" => 1e-6,
        "m" => 1e-3,
        _ => match suffix.strip_suffix('i') {
            Some(letter) => 1024f64.powi(power(letter)? as i32 + 1),
            None => 1000f64.powi(power(suffix)? as i32 + 1),
        },
    };
    Some(number.parse::<f64>().ok()? * scale)
}

#[cfg(test)]
mod tests {
    use super::units;

    #[test]
    fn every_notation_of_a_quantity_is_read() {
        let read = ["250m", "1.5", "2k", "1Ki", "3M", "1Gi", "1e3", "12x"].map(units);
        assert_eq!(
            read,
            [
                Some(0.25),
                Some(1.5),
                Some(2e3),
                Some(1024.0),
                Some(3e6),
                Some(1_073_741_824.0),
                Some(1e3),
                None
            ]
        );
    }
}
