//! The pages at `/`, in Chromium. With `PROBELENS_SCREENSHOTS=FOLDER`, the tests save pictures there.

mod agent;
mod cluster;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::support::agent::Agent;

/// Each screen's name, width and height.
const SCREENS: [(&str, u32, u32); 2] = [("desktop", 1200, 800), ("phone", 375, 740)];

fn open(agent: &Agent) -> Browser {
    Browser::open(&format!("http://127.0.0.1:{}/", agent.port))
}

/// The texts of the elements that are on show.
fn shown(browser: &mut Browser, selector: &str) -> Vec<String> {
    let elements = format!("[...document.querySelectorAll('{selector}')]");
    let texts = browser
        .eval(&format!("{elements}.filter(e => e.checkVisibility()).map(e => e.textContent)"));
    serde_json::from_value(texts).unwrap()
}

fn click(browser: &mut Browser, selector: &str) {
    browser.eval(&format!("document.querySelector('{selector}').click()"));
}

fn type_in_filter(browser: &mut Browser, text: &str) {
    browser.eval("document.getElementById('filter').select()");
    browser.eval(&format!("document.execCommand('insertText', false, '{text}')"));
}

/// Presses a copy button, and gives what it copied.
fn copy(browser: &mut Browser, button: &str) -> String {
    let permissions = json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]});
    browser.call("Browser.grantPermissions", permissions);
    browser.eval("navigator.clipboard.writeText('')");
    click(browser, button);
    browser.wait_until("navigator.clipboard.readText().then(text => text != '')");
    browser.eval("navigator.clipboard.readText()").as_str().unwrap().to_owned()
}

fn wait_for_refresh(browser: &mut Browser) {
    browser.eval("document.title = 'old'");
    browser.wait_until("document.title != 'old'");
}

/// On each screen the page fits the width, is at most so many pixels high, has the checkers of an
/// open row side by side, and wraps no line of YAML.
fn assert_layout(browser: &mut Browser, name: &str, max_heights: [u64; 2]) {
    for ((screen, width, height), max_height) in SCREENS.into_iter().zip(max_heights) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": screen == "phone"});
        browser.call("Emulation.setDeviceMetricsOverride", metrics);
        browser.save_screenshot(&format!("{name}-{screen}"));
        let layout = browser.eval(
            "({
              width: document.documentElement.scrollWidth,
              height: document.body.scrollHeight,
              clipped: [...document.querySelectorAll('.table')].some(e => e.scrollWidth > e.clientWidth),
              tops: [...document.querySelectorAll('[open] .checkers section')].map(e => e.offsetTop),
              wrapped: [...document.querySelectorAll('[open] pre.yaml')].filter(pre => {
                const range = document.createRange();
                range.selectNodeContents(pre);
                const lines = new Set([...range.getClientRects()].map(box => box.top));
                return lines.size != pre.textContent.trimEnd().split('\\n').length;
              }).length,
            })",
        );
        let at_most = |key: &str, limit: u64| layout[key].as_u64().unwrap() <= limit;
        assert!(
            at_most("width", width.into()) && at_most("height", max_height),
            "{screen}: {layout}"
        );
        assert!(layout["clipped"] == false && layout["wrapped"] == 0, "{screen}: {layout}");
        let tops: &[Value] = layout["tops"].as_array().unwrap();
        assert!(
            !tops.is_empty() && tops.chunks(2).all(|pair| pair[0] == pair[1]),
            "{screen}: {layout}"
        );
    }
}
