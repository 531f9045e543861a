use proptest::prelude::*;

use super::reader::{MAX_HEAD_BYTES, MAX_PENDING};
use super::*;

const CHECK: &str =
    "GET /ready?key=secret HTTP/1.1\r\nHost: 10.0.0.7\r\nUser-Agent: GoogleHC/1.0\r\n\r\n";
const USER: &str = "GET / HTTP/1.1\r\nHost: shop\r\nX-Forwarded-For: 203.0.113.9\r\n\r\n";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const FORBIDDEN: &str = "HTTP/1.1 403 Forbidden\r\nContent-Length: 2\r\n\r\nno";

#[derive(Debug, Clone)]
enum Step {
    Client(Vec<u8>),
    App(Vec<u8>),
    Wait(u64),
    ClientCloses,
    AppCloses,
    AppRefuses,
}

use Step::{AppCloses, AppRefuses, ClientCloses, Wait};

fn client(bytes: impl AsRef<[u8]>) -> Step {
    Step::Client(bytes.as_ref().to_vec())
}

fn app(bytes: impl AsRef<[u8]>) -> Step {
    Step::App(bytes.as_ref().to_vec())
}

fn play(steps: &[Step], piece: usize) -> Vec<String> {
    let mut now = Instant::now();
    let mut tap = Tap::new(Arc::new(Probers::new(&[])), Layer::Plain, now);
    for step in steps {
        match step {
            Step::Client(bytes) => bytes.chunks(piece).for_each(|it| tap.client_sent(it, now)),
            Step::App(bytes) => bytes.chunks(piece).for_each(|it| tap.app_sent(it, now)),
            Wait(millis) => now += Duration::from_millis(*millis),
            ClientCloses => tap.client_closed(now),
            AppCloses => tap.app_closed(),
            AppRefuses => tap.app_refused(),
        }
    }
    tap.finish(now);
    let describe = |event| match event {
        TapEvent::Exchange(Exchange { request: Some(request), outcome, clue, .. }) => {
            let clue = clue.map(|clue| format!(" {clue:?}")).unwrap_or_default();
            let who = request.prober.map_or("stranger", |prober| prober.name);
            Some(format!("{who} {}: {outcome}{clue}", request.path))
        }
        TapEvent::Exchange(exchange) => Some(exchange.outcome.to_string()),
        TapEvent::LostTrack => Some("lost".into()),
        TapEvent::AppSpeaks(_) => None,
    };
    tap.take_events().into_iter().filter_map(describe).collect()
}

/// What is seen must not depend on how the network cuts the bytes up.
#[track_caller]
fn assert_sees(steps: &[Step], want: &[&str]) {
    for piece in [usize::MAX, 1, 2, 3, 7, 50] {
        assert_eq!(play(steps, piece), want, "in pieces of {piece}");
    }
}

#[test]
fn pipelined_checks_get_their_own_answers() {
    let steps =
        [client([USER, CHECK, USER, CHECK].concat()), app([OK, FORBIDDEN, FORBIDDEN, OK].concat())];
    assert_sees(&steps, &["google-hc /ready: 403 Forbidden", "google-hc /ready: 200 OK"]);
}

#[test]
fn bodies_that_look_like_messages_are_skipped() {
    let post = "POST / HTTP/1.1\r\nVia: 1.1 google\r\n";
    let chunked = |body: &str| {
        format!(
            "Transfer-Encoding: gzip, Chunked\r\n\r\n{:X};a=b\r\n{body}\r\n0\r\nSum: 1\r\n\r\n",
            body.len()
        )
    };
    let sized = |body: &str| format!("content-length: {}\r\n\r\n{body}", body.len());
    for frame in [&chunked as &dyn Fn(&str) -> String, &sized] {
        let steps = [
            client(format!("{post}{}\r\n{CHECK}", frame(CHECK))),
            app(format!(
                "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n{}{FORBIDDEN}",
                frame(OK)
            )),
        ];
        assert_sees(&steps, &["google-hc /ready: 403 Forbidden"]);
    }
}

#[test]
fn some_answers_state_a_length_and_have_no_body() {
    for (method, status) in [("HEAD", 200), ("GET", 204), ("GET", 304)] {
        let steps = [
            client(USER.replace("GET", method) + CHECK),
            app(format!("HTTP/1.1 {status} X\nContent-Length: 9\n\n{OK}")),
        ];
        assert_sees(&steps, &["google-hc /ready: 200 OK"]);
    }
}

#[test]
fn a_checkers_agent_that_came_through_the_load_balancer_is_not_a_check() {
    for mark in ["X-Forwarded-For: 203.0.113.9", "via: 1.1 google", "Forwarded: for=_a"] {
        let forged = CHECK.replace("Host", &format!("{mark}\r\nHost"));
        assert_sees(&[client(forged), app(FORBIDDEN)], &[]);
    }
}

#[test]
fn probelenss_own_questions_are_not_checks() {
    let own = CHECK.replace("GoogleHC/1.0", "GoogleHC/1.0-probelens");
    assert_sees(&[client(&own), app(FORBIDDEN)], &[]);
    assert_sees(&[client(&own), app([21, 3, 3, 0, 2, 2, 70])], &[]);
}

#[test]
fn nothing_after_an_upgrade_is_read() {
    let upgrade = app("HTTP/1.1 101 Switching Protocols\r\n\r\n");
    assert_sees(&[client(USER), upgrade, client(CHECK), app(OK)], &[]);
}

#[test]
fn whoever_closes_first_is_to_blame() {
    let gave_up = ["google-hc /ready: no answer in time"];
    assert_sees(&[client(CHECK), Wait(1000), ClientCloses, app(OK)], &gave_up);
    assert_sees(&[client(CHECK), ClientCloses, AppCloses], &gave_up);
    let closed = ["google-hc /ready: closed without an answer"];
    assert_sees(&[client(CHECK), Wait(1000), AppCloses, ClientCloses], &closed);
    assert_sees(&[AppRefuses, client(CHECK)], &["google-hc /ready: connection refused"]);
}

#[test]
fn a_half_close_still_gets_its_answer() {
    assert_sees(&[client(CHECK), ClientCloses, Wait(3000), app(OK)], &["google-hc /ready: 200 OK"]);
}

#[test]
fn a_client_is_done_only_when_it_has_said_so_and_nothing_is_under_way() {
    let is_done_in = |layer, request: &str, answer: &str| {
        let now = Instant::now();
        let mut tap = Tap::new(Arc::new(Probers::new(&[])), layer, now);
        tap.client_sent(request.as_bytes(), now);
        tap.app_sent(answer.as_bytes(), now);
        tap.is_client_done()
    };
    let is_done = |request: &str, answer: &str| is_done_in(Layer::Plain, request, answer);
    let last = "GET / HTTP/1.1\r\nConnection: Close\r\n\r\n";
    let other = "GET / HTTP/1.1\r\n\r\n";
    let upload = "PUT / HTTP/1.1\r\nConnection: close\r\nContent-Length: 4\r\n\r\nbody";
    let answer = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

    assert!(is_done(last, answer));
    assert!(!is_done_in(Layer::Tls, last, answer));
    assert!(!is_done(other, answer));
    assert!(!is_done(upload, answer));
    assert!(!is_done(last, answer.trim_end_matches("ok")));
    assert!(!is_done(&[last, other].concat(), &answer.repeat(2)));
    assert!(!is_done(last, "HTTP/1.1 101 Switching Protocols\r\n\r\n"));
}

#[test]
fn only_a_short_empty_connection_is_a_bare_check() {
    assert_sees(&[ClientCloses], &["TCP connection"]);
    assert_sees(
        &[client("PROXY UNKNOWN\r\n"), app("220 hello\r\n"), ClientCloses],
        &["TCP connection"],
    );
    assert_sees(&[ClientCloses, AppRefuses], &["connection refused"]);
    assert_sees(&[Wait(5000), ClientCloses], &[]);
    assert_sees(&[client("G"), ClientCloses], &[]);
}

#[test]
fn a_proxy_header_is_stepped_over() {
    for header in ["PROXY UNKNOWN\r\n", "\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0cAAAABBBBCCDD"] {
        assert_sees(&[client([header, CHECK].concat()), app(OK)], &["google-hc /ready: 200 OK"]);
    }
}

#[test]
fn the_wrong_protocol_is_named() {
    let go = "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n";
    let plain_to_tls = ["google-hc /ready: plain HTTP on a TLS port"];
    assert_sees(&[client(CHECK), app(go), AppCloses], &plain_to_tls);
    assert_sees(&[client(CHECK), app([21, 3, 3, 0, 2, 2, 70])], &plain_to_tls);
    let not_http = ["google-hc /ready: an answer that is not HTTP"];
    assert_sees(&[app(frame(4, 0, 0, &[])), client(CHECK)], &not_http);
    assert_sees(&[client(CHECK), app("-ERR unknown command\r\n")], &not_http);
    assert_sees(&[client([22, 3, 1, 0, 1, 1]), app(FORBIDDEN)], &["TLS on a plain HTTP port"]);
    assert_sees(&[client(http2::PREFACE), app(FORBIDDEN)], &["HTTP/2 not negotiated"]);
}

#[test]
fn past_a_limit_the_tap_stops_and_blames_nobody() {
    let endless_head = format!("GET / HTTP/1.1\r\nCookie: {}", "a".repeat(MAX_HEAD_BYTES));
    assert_sees(&[client(CHECK), client(endless_head), app(OK)], &["lost"]);
    assert_sees(&[client(CHECK.repeat(MAX_PENDING + 1))], &["lost"]);
    assert_sees(&[client("SSH-2.0-OpenSSH\r\n"), client(CHECK), app(OK)], &[]);
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn block(encoder: &mut loona_hpack::Encoder, fields: &[(&str, &str)]) -> Vec<u8> {
    encoder.encode(fields.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())))
}

fn interleaved_http2() -> Vec<Step> {
    let (mut up, mut down) = (loona_hpack::Encoder::new(), loona_hpack::Encoder::new());
    let check = [(":method", "GET"), (":path", "/ready"), ("user-agent", "GoogleHC/1.0")];
    let forged = block(&mut up, &[&check[..], &[("via", "1.1 google")]].concat());
    let padded = [&[2, 0, 0, 0, 0, 9][..], &block(&mut up, &check), &[0, 0]].concat();
    let split = block(&mut up, &check);
    let promise = [&[0, 0, 0, 2][..], &block(&mut down, &[("location", "/pushed")])].concat();
    vec![
        app(frame(4, 0, 0, &[])),
        client([http2::PREFACE, &frame(1, 5, 1, &forged), &frame(1, 0x2d, 3, &padded)].concat()),
        client([frame(1, 1, 5, &split[..1]), frame(9, 4, 5, &split[1..])].concat()),
        client(frame(1, 5, 7, &block(&mut up, &check))),
        app(frame(5, 4, 1, &promise)),
        app(frame(1, 4, 5, &block(&mut down, &[(":status", "103")]))),
        app(frame(1, 4, 5, &block(&mut down, &[(":status", "400")]))),
        app(frame(1, 5, 1, &block(&mut down, &[(":status", "500")]))),
        app(frame(1, 5, 3, &block(&mut down, &[(":status", "200")]))),
        app(frame(0, 9, 5, b"\x01Invalid host header\0")),
        client(frame(3, 0, 7, &[0, 0, 0, 8])),
    ]
}

#[test]
fn http2_streams_are_told_apart() {
    let want = ["200 OK", "400 Bad Request HostRefused", "no answer in time"];
    let want = want.map(|outcome| format!("google-hc /ready: {outcome}"));
    assert_sees(&interleaved_http2(), &want.each_ref().map(String::as_str));
}

#[test]
fn grpc_health_passes_only_on_serving_with_no_error() {
    const PATH: &str = "/grpc.health.v1.Health/Check";
    for (message, status, want) in [
        (&b"\0\0\0\0\x02\x08\x01"[..], "0", "SERVING"),
        (b"\0\0\0\0\x02\x08\x02", "0", "NOT_SERVING"),
        (b"\0\0\0\0\0", "0", "NOT_SERVING"),
        (b"\0\0\0\0\x02\x08\x01", "14", "NOT_SERVING"),
    ] {
        let (mut up, mut down) = (loona_hpack::Encoder::new(), loona_hpack::Encoder::new());
        let request = block(&mut up, &[(":path", PATH), ("user-agent", "kube-probe/1.34 grpc-go")]);
        let steps = [
            client([http2::PREFACE, &frame(1, 4, 1, &request), &frame(0, 1, 1, &[0; 5])].concat()),
            app(frame(1, 4, 1, &block(&mut down, &[(":status", "200")]))),
            app(frame(0, 0, 1, message)),
            app(frame(1, 5, 1, &block(&mut down, &[("grpc-status", status)]))),
        ];
        assert_sees(&steps, &[&format!("kube-probe {PATH}: {want}")]);
    }
}

proptest! {
    #[test]
    fn damaged_traffic_never_yields_more_checks_than_were_sent(
        is_http2: bool,
        damage in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 1..6),
        piece in 1..80usize,
    ) {
        let chunked = "HTTP/1.1 302 Found\r\nLocation: //a/../b\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n";
        let http1 = vec![client(CHECK.repeat(4)), app([chunked, FORBIDDEN, OK].concat())];
        let mut steps = if is_http2 { interleaved_http2() } else { http1 };
        for (step, place, byte) in damage {
            if let Step::Client(bytes) | Step::App(bytes) = step.get_mut(&mut steps) {
                *place.get_mut(bytes) = byte;
            }
        }
        let seen = play(&steps, piece);
        prop_assert!(seen.iter().filter(|line| line.starts_with("google-hc")).count() <= 4);
    }
}
