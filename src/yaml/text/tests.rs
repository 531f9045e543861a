use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value as Json, json};

use super::apply_to_text;
use crate::yaml::edit::keys;
use crate::yaml::{Change, Node, parse_value};

#[track_caller]
fn assert_edit(source: &str, changes: &[Change], want: &str) {
    let changes = [changes.to_vec()];
    assert_eq!(apply_to_text(source, &changes).as_deref(), Some(want), "from\n{source}");
    if source.contains('\n') {
        let [source, want] = [source, want].map(|text| text.replace('\n', "\r\n"));
        assert_eq!(apply_to_text(&source, &changes), Some(want));
    }
}

#[test]
fn a_value_keeps_its_quotes_and_its_comment() {
    for (source, value, want) in [
        ("a:   1  # one\n# two\n", json!(2), "a:   2  # one\n# two\n"),
        ("a: 'b'", json!("it's"), "a: 'it''s'"),
        ("a: \"b\"\n", json!("c"), "a: \"c\"\n"),
        ("a: '80'\n", json!(80), "a: 80\n"),
        ("a: b\n", json!("80"), "a: \"80\"\n"),
        ("a: !!str 80\n", json!(81), "a: 81\n"),
        ("a: # none\nb: 1\n", json!(1), "a: 1 # none\nb: 1\n"),
        ("a: | # text\n  é\n  # b\n\nb: 1\n", json!("c"), "a: c # text\n\nb: 1\n"),
        ("a: # map\n  b: 1\n", json!(1), "a: 1 # map\n"),
        ("a: [] # list\n", json!([1]), "a: # list\n  - 1\n"),
        ("{a, b: 1}", json!(2), "{a: 2, b: 1}"),
    ] {
        assert_edit(source, &[Change::set(&["a"], value)], want);
    }
}

#[test]
fn what_is_added_is_indented_like_its_neighbours() {
    let set = [Change::set(&["a", "c"], json!({"d": 2}))];
    assert_edit("a:\n    b: 1\n# e\n", &set, "a:\n    b: 1\n    c:\n      d: 2\n# e\n");
    assert_edit("a:\n  b: |\n    # text", &[], "a:\n  b: |\n    # text");
    assert_edit("a: { b: '1' }\n", &set, "a: { b: '1', c: {d: 2} }\n");
    assert_edit("a: {\n  b: 1 # one\n }\n", &set, "a: {\n  b: 1, # one\n  c: {d: 2}\n }\n");
    assert_edit(
        "{\n\t\"a\": {\n\t\t\"b\": 1\n\t}\n}\n",
        &set,
        "{\n\t\"a\": {\n\t\t\"b\": 1,\n\t\t\"c\": {\n\t\t\t\"d\": 2\n\t\t}\n\t}\n}\n",
    );
    assert_edit("a:\n- 1\nb: 1", &[Change::include(&["a"], json!(2))], "a:\n- 1\n- 2\nb: 1");
}

#[test]
fn a_removal_takes_only_its_own_text() {
    for (source, at, want) in [
        ("# a\na: 1 # one\n# b\nb: 2\n", &["a"][..], "# a\n# b\nb: 2\n"),
        ("a: 1\nb: 2\na: 3\n", &["a"], "b: 2\n"),
        ("a: # map\n  # b\n  b: 1\n", &["a", "b"], "a: {} # map\n  # b\n"),
        ("a: &x\n  b: 1\n", &["a", "b"], "a: {}\n"),
        ("- a: 1\n  b: 2\n", &["0", "a"], "- b: 2\n"),
        ("- a: 1\n  # b\n  b: 2\n", &["0", "a"], "-\n  # b\n  b: 2\n"),
        ("- a: 1\n", &["0", "a"], "- {}\n"),
        ("- 1 # one\n- 1 # two\n", &["0"], "- 1 # two\n"),
        ("[1, 2, 3]", &["1"], "[1, 3]"),
        ("[1, 2]", &["1"], "[1]"),
        ("{\n \"a\": 1,\n \"b\": 2\n}", &["b"], "{\n \"a\": 1\n}"),
    ] {
        assert_edit(source, &[Change::remove(at)], want);
    }
}

#[test]
fn a_renamed_field_and_an_edited_item_stay_where_they_are() {
    let rename = [Change::relocate(&["a"], &["c"])];
    assert_edit("a:\n  x: '1' # one\nb: 2\n", &rename, "c:\n  x: '1' # one\nb: 2\n");

    let source = "- a: 1 # one\n- a: 2 # two\n";
    let changes = [Change::remove(&["0"]), Change::set(&["0", "a"], 3)];
    assert_edit(source, &changes, "- a: 3 # two\n");
    let whole = [Change::set(&[], json!([{"a": 0}, {"a": 1}, {"a": 2}]))];
    assert_edit(source, &whole, "- a: 0\n- a: 1 # one\n- a: 2 # two\n");
}

#[test]
fn json_in_a_string_is_edited_inside_its_quotes() {
    let change = Change::InJsonText { at: keys(&["a"]), changes: vec![Change::set(&["c"], 2)] };
    assert_edit("a: '{\"b\":1}' # one\n", &[change], "a: '{\"b\":1,\"c\":2}' # one\n");
}

#[test]
fn each_document_gets_its_own_changes() {
    let source = "# one\na: 1\n---\n# none\n--- # two\na: 1\n...\na: 1\n";
    let set = |value| vec![Change::set(&["a"], value)];
    let want = "# one\na: 2\n---\n# none\n--- # two\na: 3\n...\na: 4\n";
    assert_eq!(apply_to_text(source, &[set(2), vec![], set(3), set(4)]).unwrap(), want);
}

#[test]
fn what_an_anchor_shares_is_overridden_or_else_refused() {
    let source = "a: &a\n  x: 1\nb:\n  <<: *a\nc: *a\n";
    let set = |at| [Change::set(&[at, "x"], 2)];
    assert_edit(source, &set("b"), "a: &a\n  x: 1\nb:\n  <<: *a\n  x: 2\nc: *a\n");
    assert_edit(source, &set("c"), "a: &a\n  x: 1\nb:\n  <<: *a\nc:\n  x: 2\n");
    for change in [Change::set(&["a", "x"], 2), Change::remove(&["b", "x"]), Change::remove(&["a"])]
    {
        assert_eq!(apply_to_text(source, &[vec![change]]), None);
    }
}

type Path = Vec<String>;

/// Writes a tree in a random layout, and remembers which value each line is about.
struct Sample {
    lines: Vec<(Path, String)>,
    choices: std::vec::IntoIter<u8>,
}

impl Sample {
    fn choose(&mut self, options: u8) -> usize {
        usize::from(self.choices.next().unwrap_or_default() % options)
    }

    fn line(&mut self, path: &Path, text: String) {
        let comment =
            if self.choose(2) == 1 { format!(" # {}", self.lines.len()) } else { "".into() };
        self.lines.push((path.clone(), text + &comment));
    }

    /// `head` is the start of the first child's line, if that holds a dash already.
    fn block(&mut self, node: &Node, path: &Path, indent: usize, mut head: Option<String>) {
        for (key, child) in children(node) {
            let margin = " ".repeat(indent);
            if head.is_none() && self.choose(4) == 1 {
                let text = format!("{margin}# before {}", self.lines.len());
                self.lines.push((joined(path, "#"), text));
            }
            let indicator = if node.is_map() { format!("{key}:") } else { "-".to_owned() };
            let head = head.take().unwrap_or(margin) + &indicator;
            self.value(child, &joined(path, &key), indent, head);
        }
    }

    fn value(&mut self, node: &Node, path: &Path, indent: usize, head: String) {
        let is_item = head.ends_with('-');
        match (node.has_children(), self.choose(5)) {
            (false, 0) if node.is_null() => self.line(path, head),
            (false, 0) if node.as_str().is_some() => {
                self.line(path, format!("{head} |-"));
                self.lines.push((path.clone(), format!("{:indent$}  {}", "", node.text())));
            }
            (false, _) | (true, 0) => {
                let text = self.flow(node);
                self.line(path, format!("{head} {text}"));
            }
            (true, 1) => self.flow_on_lines(node, path, indent, head),
            (true, 2 | 3) if is_item => self.block(node, path, indent + 2, Some(head + " ")),
            (true, _) => {
                self.line(path, head);
                // A list can stand in the column of its key.
                let least = if node.is_map() || is_item { 2 } else { 0 };
                let deeper = least + self.choose(3);
                self.block(node, path, indent + deeper, None);
            }
        }
    }

    fn flow_on_lines(&mut self, node: &Node, path: &Path, indent: usize, head: String) {
        let [open, close] = brackets(node);
        self.line(path, format!("{head} {open}"));
        let all = children(node);
        for (place, (key, child)) in all.iter().enumerate() {
            let comma = if place + 1 < all.len() || self.choose(2) == 1 { "," } else { "" };
            let text = self.flow_child(node, key, child);
            self.line(&joined(path, key), format!("{:indent$}    {text}{comma}", ""));
        }
        self.line(path, format!("{:indent$}  {close}", ""));
    }

    fn flow(&mut self, node: &Node) -> String {
        if let Some(text) = node.as_str() {
            let quote = ["", "'", "\""][self.choose(3)];
            return format!("{quote}{text}{quote}");
        }
        if !node.has_children() {
            return node.to_json().to_string();
        }
        let [open, close] = brackets(node);
        let all = children(node).into_iter().map(|(key, child)| self.flow_child(node, &key, child));
        format!("{open}{}{close}", Vec::from_iter(all).join(", "))
    }

    fn flow_child(&mut self, parent: &Node, key: &str, child: &Node) -> String {
        if parent.is_map() { format!("{key}: {}", self.flow(child)) } else { self.flow(child) }
    }
}

fn brackets(node: &Node) -> [char; 2] {
    if node.is_map() { ['{', '}'] } else { ['[', ']'] }
}

fn children(node: &Node) -> Vec<(String, &Node)> {
    let items = node.items().iter().enumerate().map(|(index, item)| (index.to_string(), item));
    items.chain(node.entries().map(|(key, value)| (key.to_owned(), value))).collect()
}

fn joined(path: &Path, key: &str) -> Path {
    [&path[..], &[key.to_owned()]].concat()
}

fn paths_below(node: &Node, path: &Path) -> Vec<Path> {
    let of_child = |(key, child): (String, &Node)| {
        let path = joined(path, &key);
        [paths_below(child, &path), vec![path]].concat()
    };
    children(node).into_iter().flat_map(of_child).collect()
}

fn values() -> impl Strategy<Value = Json> {
    let scalars = prop_oneof![
        Just(Json::Null),
        (0..3).prop_map(Json::from),
        "[pqé]{1,2}".prop_map(Json::from),
    ];
    scalars.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            prop::collection::vec(("[a-d]", inner), 0..4).prop_map(Json::from_iter),
        ]
    })
}

/// One of each kind of change, and the paths of the values that it may touch.
fn change_at(tree: &Node, kind: u8, places: [Index; 2], value: Node) -> (Change, Vec<Path>) {
    let paths = paths_below(tree, &Path::new());
    let [at, other] = places.map(|place| place.get(&paths).clone());
    let old = tree.at(&at).clone();
    // A new field or item leaves its neighbours alone. Any other value is replaced to hold it.
    let below = |path: &Path, fits: bool| if fits { joined(path, "new") } else { path.clone() };
    let new_field = |path: &Path| below(path, tree.at(path).is_map());
    match kind {
        0 => (Change::Set { at: at.clone(), value }, vec![at]),
        1 => (Change::Set { at: joined(&at, "new"), value }, vec![new_field(&at)]),
        2 => (Change::Replace { at: at.clone(), old, new: value }, vec![at]),
        3 => (Change::Remove { at: at.clone() }, vec![at]),
        4 => {
            let touched = below(&at, !old.items().is_empty());
            (Change::Include { list: at, item: value }, vec![touched])
        }
        5 => {
            let touched = paths.iter().filter(|path| *tree.at(path) == old).cloned().collect();
            (Change::Substitute { within: vec![], old, new: value }, touched)
        }
        6 => {
            let changes = vec![Change::Set { at: keys(&["new"]), value }];
            (Change::InJsonText { at: at.clone(), changes }, vec![at])
        }
        7 => {
            let to = joined(&at[..at.len() - 1].to_vec(), "new");
            let parent = at[..at.len() - 1].to_vec();
            let touched = vec![new_field(&parent), at.clone()];
            (Change::Move { from: at, to }, touched)
        }
        _ => {
            // A removal from a list moves its later items, so the target may then be another value.
            let touched = vec![at.clone(), other[..1].to_vec()];
            (Change::Move { from: at, to: other }, touched)
        }
    }
}

/// An edit can give a dash to the next line, and a comma to the line before.
fn without_punctuation(line: &str) -> String {
    let content = line.trim_start_matches([' ', '-']);
    " ".repeat(line.len() - content.len()) + &content.replace(',', "")
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn any_change_gives_the_changed_tree_and_leaves_every_other_line(
        fields in [values(), values()],
        choices in prop::collection::vec(any::<u8>(), 150),
        kind in 0..9_u8,
        places in any::<[Index; 2]>(),
        value in values(),
        line_end in prop::sample::select(&["\n", "\r\n"][..]),
    ) {
        let tree = Node::from(json!({"a": fields[0], "b": fields[1]}));
        let mut sample = Sample { lines: Vec::new(), choices: choices.into_iter() };
        sample.block(&tree, &Path::new(), 0, None);
        let source = String::from_iter(sample.lines.iter().map(|(_, line)| line.clone() + line_end));
        prop_assert_eq!(parse_value(&source), Some(tree.clone()), "{}", source);

        let (change, touched) = change_at(&tree, kind, places, value.into());
        let wanted = tree.changed(std::slice::from_ref(&change));
        let edited = apply_to_text(&source, &[vec![change.clone()]]).unwrap_or_default();
        let context = format!("{change:?} turned\n{source}into\n{edited}");
        prop_assert_eq!(parse_value(&edited), Some(wanted.clone()), "{}", context);
        prop_assert!(wanted != tree || edited == source, "{}", context);
        prop_assert_eq!(edited.matches(line_end).count(), edited.lines().count(), "{}", context);
        prop_assert!(line_end == "\r\n" || !edited.contains('\r'), "{}", context);

        let mut left = edited.lines().map(without_punctuation);
        for (path, line) in &sample.lines {
            // The line of a value that holds an edit is part of it, unless the value is a block
            // that keeps some of its children.
            let opens_block = line.split(" #").next().is_some_and(|text| text.ends_with(':'))
                && children(tree.at(path)).len() > 1;
            let is_touched = |at: &Path| path.starts_with(at) || (at.starts_with(path) && !opens_block);
            if !touched.iter().any(is_touched) {
                let line = without_punctuation(line);
                prop_assert!(left.any(|kept| kept == line), "lost `{}`: {}", line, context);
            }
        }
    }

    #[test]
    fn no_layout_causes_a_panic(
        text in r#"(a: |b:|- |\n|\n  |\r|[ #|>é?,'\[\]{}]|&a |\*a|<<: |!!str |---|\.\.\.){0,24}"#,
    ) {
        for change in [
            Change::set(&["a"], json!([{"b": 1}, 2])),
            Change::set(&["0", "a", "b"], 1),
            Change::remove(&["a"]),
            Change::remove(&["0"]),
            Change::relocate(&["a"], &["c"]),
        ] {
            let wanted = parse_value(&text).map(|tree| tree.changed(std::slice::from_ref(&change)));
            if let Some(edited) = apply_to_text(&text, &[vec![change]]) {
                prop_assert_eq!(parse_value(&edited), wanted);
            }
        }
    }
}
