//! Generates the JSON Schemas of a configuration: one for editors, and one for Helm.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{NamedValues, OrBlank, WholeNumber};

/// This keyword marks a value that may be blank. Neither finished schema has it.
const MAY_BE_BLANK: &str = "x-may-be-blank";

/// Returns a schema that also points out what looks unfinished, although the reader accepts it.
pub fn schema<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft07(), refuse_blanks)
}

/// Returns a schema that refuses only what the reader refuses too, because Helm installs nothing that fails it.
///
/// Helm 3 knows no draft after the seventh. The result has no references, so it can be a part of another schema.
pub fn schema_for_helm<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft07().with(|settings| settings.meta_schema = None), allow_blanks)
}

fn generate<T: JsonSchema>(settings: SchemaSettings, finish: fn(&mut Schema)) -> Value {
    let mut settings = settings.with_transform(RecursiveTransform(finish));
    settings.inline_subschemas = true;
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn refuse_blanks(schema: &mut Schema) {
    schema.remove(MAY_BE_BLANK);
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            let only = only.clone();
            schema.insert("type".into(), only);
        }
    }
}

fn allow_blanks(schema: &mut Schema) {
    // Helm shows none of these.
    for annotation in ["title", "description", "default"] {
        schema.remove(annotation);
    }
    if schema.remove(MAY_BE_BLANK).is_some() {
        let filled = schema.clone();
        *schema = json_schema!({
            "if": {"type": ["null", "string", "array", "object"], "pattern": r"^\s*$", "maxItems": 0, "maxProperties": 0},
            "else": filled,
        });
    }
}

impl<T: JsonSchema> JsonSchema for OrBlank<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}OrBlank", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = T::json_schema(generator);
        schema.insert(MAY_BE_BLANK.into(), true.into());
        schema
    }
}

impl<const MIN: u32, const MAX: u32> JsonSchema for WholeNumber<MIN, MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("WholeNumberFrom{MIN}To{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": MIN, "maximum": MAX})
    }
}

impl<T: JsonSchema> JsonSchema for NamedValues<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Named{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["object", "null"], "additionalProperties": generator.subschema_for::<T>()})
    }
}
