//! The messages of `grpc.health.v1.Health/Check`.

use bytes::{BufMut, Bytes};
use http::HeaderMap;
use prost::Message;

pub const CHECK_PATH: &str = "/grpc.health.v1.Health/Check";
pub const CONTENT_TYPE: &str = "application/grpc";

/// A message follows a byte that says whether it is compressed, and its length in four bytes.
const PREFIX_BYTES: usize = 5;
const SERVING: i32 = 1;

#[derive(Message)]
struct CheckRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct CheckResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

pub fn request_body(service: &str) -> Bytes {
    let message = CheckRequest { service: service.to_owned() }.encode_to_vec();
    let mut body = vec![0];
    body.put_u32(u32::try_from(message.len()).unwrap_or(u32::MAX));
    body.extend(message);
    body.into()
}

pub fn is_serving(body: &[u8]) -> bool {
    let message = body.get(PREFIX_BYTES..).and_then(|bytes| CheckResponse::decode(bytes).ok());
    message.is_some_and(|message| message.status == SERVING)
}

/// The call's status, which is in the trailers, or in the headers where there is no message.
pub fn status(fields: &HeaderMap) -> Option<u8> {
    fields.get("grpc-status")?.to_str().ok()?.parse().ok()
}
