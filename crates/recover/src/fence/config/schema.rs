//! Generates the JSON Schema of the configuration. Most types derive their part; the rest have it here.

use std::borrow::Cow;

use outlive_model::yaml::config;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::FenceConfigYaml;
use super::values::{OneLine, OneOrMany};

pub fn schema_for_helm() -> serde_json::Value {
    config::schema_for_helm::<FenceConfigYaml>()
}

impl JsonSchema for OneLine {
    fn schema_name() -> Cow<'static, str> {
        "OneLine".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer", "boolean"], "minLength": 1})
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({"if": {"type": "array"}, "then": {"items": one}, "else": one})
    }
}
