//! The OpenAPI document, made from the same table and the same definitions as the API.

use prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use reeltrace_proto::COORDINATOR_SERVICE;
use serde_json::{Map, Value, json};

use crate::gateway::JSON_LINES;
use crate::routes::{Body, ROUTES, Route};

pub fn document() -> Value {
    let mut schemas = Map::new();
    let mut paths = json!({});
    for route in &ROUTES {
        paths[route.path][route.verb] = operation(route, &mut schemas);
    }
    let text = json!({ "type": "string" });
    let object = |properties| json!({ "type": "object", "properties": properties });
    let query = |name| json!({ "name": name, "in": "query", "required": true, "schema": text });
    schemas.insert("Error".into(), object(json!({ "error": object(json!({ "code": text, "message": text })) })));
    paths["/v1/media-link"]["get"] = json!({
        "operationId": "GetMediaLink",
        "description": "An address at which a video's file plays for some hours without a token, if the server has the file.",
        "parameters": [query("id")],
        "responses": responses(json!({ "application/json": { "schema": object(json!({ "url": text })) } })),
    });
    paths["/v1/media"]["get"] = json!({
        "operationId": "GetMedia",
        "description": "Where a media link leads. Ranges are supported.",
        "security": [],
        "parameters": [query("id"), query("until"), query("proof")],
        "responses": responses(json!({ "video/*": {} })),
    });
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "reeltrace",
            "version": env!("CARGO_PKG_VERSION"),
            "description": comment(&COORDINATOR_SERVICE.parent_file(), COORDINATOR_SERVICE.path()),
        },
        "paths": paths,
        "security": [{}, { "token": [] }],
        "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    })
}

fn responses(content: Value) -> Value {
    let error = json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Error" } } });
    json!({ "200": { "description": "Done", "content": content }, "default": { "description": "Failed", "content": error } })
}

fn operation(route: &Route, schemas: &mut Map<String, Value>) -> Value {
    let method = route.method();
    let content = |message: &MessageDescriptor, is_stream, schemas: &mut _| json!({ if is_stream { JSON_LINES } else { "application/json" }: { "schema": reference(message, schemas) } });
    let mut answer = content(&method.output(), method.is_server_streaming(), schemas);
    if let Some(field) = method.output().get_field_by_name("answer") {
        answer["application/json"] = json!({ "schema": schema(&field, schemas) });
    }
    let parameter = |(name, fields): (&str, Vec<FieldDescriptor>)| {
        let last = &fields[fields.len() - 1];
        let one = schema(last, schemas);
        let is_in_list = !last.is_list() && fields.iter().any(FieldDescriptor::is_list);
        json!({ "name": name, "in": "query", "schema": if is_in_list { json!({ "type": "array", "items": one }) } else { one } })
    };
    let mut operation = json!({
        "operationId": route.rpc,
        "description": comment(&method.parent_file(), method.path()),
        "parameters": route.parameters().into_iter().map(parameter).collect::<Value>(),
        "responses": responses(answer),
    });
    match route.body {
        Body::None => {}
        Body::Json => {
            operation["requestBody"] =
                json!({ "required": true, "content": content(&method.input(), method.is_client_streaming(), schemas) })
        }
        Body::File => {
            let description = "The file, of at most 2 TB, with its Content-Length. Empty if `url` is given.";
            operation["requestBody"] =
                json!({ "description": description, "content": { "application/octet-stream": {} } });
        }
    }
    operation
}

fn reference(message: &MessageDescriptor, schemas: &mut Map<String, Value>) -> Value {
    let name = message.full_name().trim_start_matches("reeltrace.v1.");
    if !schemas.contains_key(name) {
        let properties: Map<_, _> =
            message.fields().map(|field| (field.name().to_owned(), schema(&field, schemas))).collect();
        let description = comment(&message.parent_file(), message.path());
        schemas
            .insert(name.to_owned(), json!({ "type": "object", "description": description, "properties": properties }));
    }
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

/// As the JSON form of Protocol Buffers has it.
fn schema(field: &FieldDescriptor, schemas: &mut Map<String, Value>) -> Value {
    let one = match field.kind() {
        Kind::Message(message) => reference(&message, schemas),
        Kind::Enum(choices) => {
            json!({ "type": "string", "enum": choices.values().map(|it| it.name().to_owned()).collect::<Value>() })
        }
        Kind::Bool => json!({ "type": "boolean" }),
        Kind::String => json!({ "type": "string" }),
        Kind::Bytes => json!({ "type": "string", "contentEncoding": "base64" }),
        Kind::Float | Kind::Double => json!({ "type": "number" }),
        Kind::Int64 | Kind::Uint64 | Kind::Fixed64 => json!({ "type": "string", "pattern": "^-?[0-9]+$" }),
        _ => json!({ "type": "integer" }),
    };
    let mut schema = if field.is_list() { json!({ "type": "array", "items": one }) } else { one };
    let description = comment(&field.parent_file(), field.path());
    if !description.is_empty() {
        schema["description"] = description.into();
    }
    schema
}

fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let mut places = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
    places
        .find(|place| place.path == path)
        .map_or("", |place| place.leading_comments())
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}
