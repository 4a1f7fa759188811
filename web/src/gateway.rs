//! Turns an HTTP request into a gRPC call, and its answer into JSON.

use std::sync::{Arc, OnceLock};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Json, Router};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value};
use reeltrace_node::{Permission, Security};
use reeltrace_proto::{Link, MAX_MESSAGE_BYTES, MAX_REPLY_BYTES, REQUEST_ID};
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::failure::Failure;
use crate::json::{map_body_error, parse_message, to_json};
use crate::routes::{Body, ROUTES, Route};

pub const JSON_LINES: &str = "application/x-ndjson";

type Messages = BoxStream<'static, Result<DynamicMessage, Status>>;

pub fn router(api: Link, security: Arc<Security>) -> Router {
    let add = |router: Router<(Link, Arc<Security>)>, route: &'static Route| {
        let verb = Method::from_bytes(route.verb.to_uppercase().as_bytes())
            .ok()
            .and_then(|it| MethodFilter::try_from(it).ok());
        router.route(
            route.path,
            on(verb.expect("it is a verb"), move |State((api, security)), request| call(api, security, route, request)),
        )
    };
    ROUTES.iter().fold(Router::new(), add).with_state((api, security))
}

/// The link, with the caller's token and request id.
pub fn as_caller(api: Link, headers: &HeaderMap) -> Link {
    let given = [header::AUTHORIZATION, REQUEST_ID]
        .into_iter()
        .filter_map(|name| Some((name.clone(), headers.get(name)?.clone())));
    given.fold(api, |api, (name, value)| api.with_header(name, value))
}

async fn call(
    api: Link,
    security: Arc<Security>,
    route: &'static Route,
    request: Request,
) -> Result<Response, Failure> {
    let (method, api) = (route.method(), as_caller(api, request.headers()));
    let path = format!("/reeltrace.v1.Coordinator/{}", route.rpc);
    if route.body == Body::Json && !method.is_client_streaming() {
        // Such a body is buffered and parsed before the call, and so before `api` checks the token.
        security.authorize(request.headers(), Permission::required_for(&path))?;
    }
    let wants_lines = request.headers().get(header::ACCEPT).is_some_and(|it| it == JSON_LINES);
    // A request that cannot be read ends the stream early, and is the cause of whatever the server says to that.
    let fault = Arc::new(OnceLock::new());
    let noted = fault.clone();
    let requests = requests(route, request)
        .await?
        .scan((), move |(), next| std::future::ready(next.map_err(|it| noted.set(it)).ok()));
    let cause = move |status| fault.get().cloned().unwrap_or(status);

    let mut client = tonic::client::Grpc::new(api).max_decoding_message_size(MAX_REPLY_BYTES);
    client.ready().await?;
    let answers = client
        .streaming(tonic::Request::new(requests), path.try_into().expect("it is a path"), Dynamic(method.output()))
        .boxed()
        .await
        .map_err(&cause)?;
    let mut answers = answers.into_inner().map_err(cause).map_ok(|answer| to_json(&answer));
    let mut first = answers.try_next().await?;
    if !method.is_server_streaming() {
        return Ok(Json(first).into_response());
    }
    if route.body == Body::File && !wants_lines {
        while let Some(next) = answers.try_next().await? {
            first = Some(next).filter(|event| !event["answer"].is_null()).or(first);
        }
        return Ok(Json(first.unwrap_or_default()["answer"].take()).into_response());
    }
    // The status has been sent by now, so a failure is the last line.
    let lines =
        stream::iter(first.map(Ok)).chain(answers).map(|next| next.unwrap_or_else(|status| Failure(status).to_json()));
    let body = axum::body::Body::from_stream(lines.map(|line| Ok::<_, Status>(format!("{line}\n"))));
    Ok(([(header::CONTENT_TYPE, JSON_LINES)], body).into_response())
}

async fn requests(route: &'static Route, request: Request) -> Result<Messages, Status> {
    let (head, body) = request.into_parts();
    let (input, parameters) = (route.method().input(), route.parameters());
    let mut first = DynamicMessage::new(input.clone());
    for (name, text) in url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
        let choices = || parameters.iter().map(|it| it.0).collect::<Vec<_>>().join(", ");
        let unknown =
            || Status::invalid_argument(format!("there is no parameter {name:?}; the choices are: {}", choices()));
        let fields = &parameters.iter().find(|it| it.0 == name).ok_or_else(unknown)?.1;
        let value = parse(&fields[fields.len() - 1], &text)
            .ok_or_else(|| Status::invalid_argument(format!("{name} cannot be {text:?}")))?;
        set(&mut first, fields, value);
    }
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    Ok(match route.body {
        Body::None => stream::iter([Ok(first)]).boxed(),
        Body::Json if route.method().is_client_streaming() => {
            let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
            let lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
            let lines = lines.try_filter(|line| std::future::ready(!line.trim().is_empty()));
            lines.map(move |line| parse_message(input.clone(), line.map_err(map_body_error)?.as_bytes())).boxed()
        }
        Body::Json => {
            let json = axum::body::to_bytes(body, MAX_MESSAGE_BYTES / 4).await.map_err(map_body_error)?;
            stream::iter([Ok(parse_message(input, &json)?)]).boxed()
        }
        Body::File => {
            let is_form = header(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("multipart/"));
            if is_form || head.headers.contains_key(header::TRANSFER_ENCODING) {
                return Err(Status::invalid_argument(
                    "send the file itself as the body, with its length: curl -X POST -T FILE",
                ));
            }
            let bytes = header(header::CONTENT_LENGTH).and_then(|length| length.parse().ok()).unwrap_or(0);
            set(&mut first, &route.fields("start.source.bytes"), Value::U64(bytes));
            let chunks = body.into_data_stream().map_err(map_body_error).map_ok(move |chunk| {
                let mut message = DynamicMessage::new(input.clone());
                message.set_field_by_name("chunk", Value::Bytes(chunk));
                message
            });
            stream::iter([Ok(first)]).chain(chunks).boxed()
        }
    })
}

fn parse(field: &FieldDescriptor, text: &str) -> Option<Value> {
    Some(match field.kind() {
        Kind::Bool => {
            Value::Bool(["", "1", "true"].contains(&text) || ["0", "false"].contains(&text).then_some(false)?)
        }
        Kind::Uint32 => Value::U32(text.parse().ok()?),
        Kind::Float => Value::F32(text.parse().ok()?),
        Kind::Double => Value::F64(text.parse().ok()?),
        _ => Value::String(text.to_owned()),
    })
}

/// A list on the way gets one more element.
fn set(message: &mut DynamicMessage, fields: &[FieldDescriptor], value: Value) {
    let mut slot = message.get_field_mut(&fields[0]);
    if let Value::List(list) = slot {
        list.push(Value::default_value(&fields[0].kind()));
        slot = list.last_mut().expect("just added");
    }
    match slot {
        Value::Message(inner) => set(inner, &fields[1..], value),
        plain => *plain = value,
    }
}

/// Sends any message, and receives those of one type.
#[derive(Clone)]
struct Dynamic(MessageDescriptor);

impl Codec for Dynamic {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode(out).map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        DynamicMessage::decode(self.0.clone(), bytes).map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
