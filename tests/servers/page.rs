//! The page at `/`, in Chromium.

use serde_json::json;

use crate::browser::Browser;
use crate::support::access_log::{AccessLog, checks, of_pod};
use crate::support::agent::Agent;

#[test]
fn the_page_shows_the_worst_first_copies_the_fix_and_keeps_up() {
    let log = AccessLog::new();
    log.append(
        of_pod("api-0", &checks("/ready", 200)) + &of_pod("web-0", &checks("/&lt'&amp", 302)),
    );
    let markup = "<img src=//example.invalid onerror=alert(1)>";
    let mut agent = Agent::start(&["--log", &log.path(), "--target-workload", markup]);
    let url = format!("http://127.0.0.1:{}/", agent.port);
    let mut browser = Browser::open(&url);
    let texts =
        |selector| format!("[...document.querySelectorAll('{selector}')].map(e => e.textContent)");

    assert_eq!(browser.eval(&texts("h1")), json!(["Trouble on 1 of 2 pods"]));
    assert_eq!(browser.eval(&texts(".badge")), json!(["diverge", "agree"]));
    assert_eq!(
        browser.eval(&texts(".diverge .check code")),
        json!(["GET /&lt'&amp", "GET /ready"])
    );
    assert_eq!(browser.eval(&texts(".diverge h2 .quiet")), json!([format!("of {markup}")]));
    assert_eq!(browser.eval("document.images.length"), 0);
    let tops = browser
        .eval("[...document.querySelectorAll('.diverge .checkers section')].map(e => e.offsetTop)");
    assert_eq!(tops[0], tops[1], "the checkers are side by side");

    browser.call(
        "Browser.grantPermissions",
        json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}),
    );
    browser.eval("document.querySelector('button').click()");
    browser.wait_until(
        "navigator.clipboard.readText().then(text => text.endsWith('requestPath: /ready\\n'))",
    );

    let backgrounds = ["light", "dark"].map(|scheme| {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.call("Emulation.setEmulatedMedia", json!({"features": features}));
        browser.eval("getComputedStyle(document.body).backgroundColor")
    });
    assert_eq!(backgrounds, ["rgb(244, 245, 247)", "rgb(15, 18, 23)"]);

    log.append(of_pod("api-0", &checks("/ready", 503)));
    browser.wait_until("document.title.startsWith('Trouble on 2 of 2 pods')");
    browser.wait_until("document.querySelectorAll('.timeline .diverge').length == 2");
    agent.process.terminate();
    browser.wait_until("!document.getElementById('offline').hidden");

    assert!(browser.requests.len() > 1);
    browser.requests.retain(|request| *request != url && !request.starts_with("data:"));
    assert_eq!(browser.requests, [""; 0]);
}
