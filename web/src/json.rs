//! Converts between JSON and protobuf messages.

use prost_reflect::{DynamicMessage, MessageDescriptor, SerializeOptions};
use tonic::Status;

/// A parsed object takes about 800 bytes, and any other value about 60, however short its text is.
const MAX_OBJECTS: usize = 100_000;
const MAX_VALUES: usize = 1_000_000;

pub fn parse_message(descriptor: MessageDescriptor, json: &[u8]) -> Result<DynamicMessage, Status> {
    let (object_count, value_count) = count_objects_and_values(json);
    if object_count > MAX_OBJECTS || value_count > MAX_VALUES {
        return Err(Status::invalid_argument(format!(
            "the JSON has too many elements: {object_count} objects and {value_count} values, where a message may have \
             at most {MAX_OBJECTS} and {MAX_VALUES}"
        )));
    }
    DynamicMessage::deserialize(descriptor, &mut serde_json::Deserializer::from_slice(json)).map_err(map_body_error)
}

pub fn map_body_error(error: impl std::fmt::Display) -> Status {
    Status::invalid_argument(format!("the body cannot be read: {error}"))
}

pub fn to_json(message: &DynamicMessage) -> serde_json::Value {
    let options = SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);
    message.serialize_with_options(serde_json::value::Serializer, &options).expect("any message is JSON")
}

/// Counts the opening braces and the commas outside strings, without allocating.
fn count_objects_and_values(json: &[u8]) -> (usize, usize) {
    let (mut object_count, mut value_count, mut is_in_string, mut bytes) = (0, 1, false, json.iter());
    while let Some(byte) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'{', false) => object_count += 1,
            (b',', false) => value_count += 1,
            _ => {}
        }
    }
    (object_count, value_count)
}

#[cfg(test)]
mod tests {
    #[test]
    fn punctuation_in_strings_is_not_counted() {
        assert_eq!(super::count_objects_and_values(br#"{"a": [{}, {"b": "{,\",{"}, "\\", 1]}"#), (3, 4));
    }
}
