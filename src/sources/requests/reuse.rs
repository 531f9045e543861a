//! Reads from an answer's head whether its connection stays open, and for how long.

use http::header::{CONNECTION, CONTENT_LENGTH, SERVER, TRANSFER_ENCODING};
use http::{HeaderMap, Response, StatusCode, Version};

use crate::model::requests::{Announced, Reuse};
use crate::model::web_servers::WebServer;

/// `None` for HTTP/2, whose servers say goodbye before they close.
pub fn of<Body>(response: &Response<Body>) -> Option<Reuse> {
    let headers = response.headers();
    let says =
        |wanted| list(headers, CONNECTION.as_str()).any(|it| it.eq_ignore_ascii_case(wanted));
    let stays_open = match response.version() {
        Version::HTTP_11 => !says("close"),
        Version::HTTP_10 => says("keep-alive"),
        _ => return None,
    };
    // Without a length, only the end of the connection ends the body.
    let has_length = headers.contains_key(CONTENT_LENGTH)
        || headers.contains_key(TRANSFER_ENCODING)
        || matches!(response.status(), StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);

    let keep_alive = if stays_open && has_length {
        let seconds = list(headers, "keep-alive")
            .find_map(|item| item.to_ascii_lowercase().strip_prefix("timeout=")?.parse().ok());
        seconds.map_or(Announced::Nothing, |seconds: u32| Announced::Seconds(seconds.into()))
    } else {
        Announced::Close
    };
    let server = headers.get(SERVER).and_then(|name| WebServer::of_header(name.as_bytes()));
    Some(Reuse { keep_alive, server })
}

fn list<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_head_says_whether_and_how_long_a_connection_stays() {
        const LENGTH: (&str, &str) = ("content-length", "2");
        for (version, headers, want) in [
            (Version::HTTP_11, &[LENGTH][..], Announced::Nothing),
            (Version::HTTP_11, &[LENGTH, ("connection", "Close")], Announced::Close),
            (Version::HTTP_11, &[("keep-alive", "timeout=5")], Announced::Close),
            (
                Version::HTTP_11,
                &[LENGTH, ("keep-alive", "max=9, Timeout=5")],
                Announced::Seconds(5),
            ),
            (Version::HTTP_11, &[LENGTH, ("keep-alive", "timeout=-1")], Announced::Nothing),
            (Version::HTTP_10, &[LENGTH], Announced::Close),
            (Version::HTTP_10, &[LENGTH, ("connection", "keep-alive")], Announced::Nothing),
        ] {
            let start = Response::builder().version(version);
            let head = headers.iter().fold(start, |head, (name, value)| head.header(*name, *value));
            assert_eq!(of(&head.body(()).unwrap()).unwrap().keep_alive, want, "{headers:?}");
        }
    }
}
