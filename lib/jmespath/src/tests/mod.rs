use std::cell::{Cell, RefCell};

use stile_values::Doc;

use crate::{Error, Scope, Value, parse, parse_yaml};

struct Variables<'a> {
    all: Value<'a>,
    asked: RefCell<Vec<String>>,
    seed: Cell<u64>,
}

impl<'a> Variables<'a> {
    fn new(input: &'a Doc) -> Self {
        Self { all: input.root().into(), asked: RefCell::default(), seed: Cell::new(0) }
    }
}

impl<'a> Scope<'a> for Variables<'a> {
    fn variable(&self, path: &[String]) -> Result<Option<(Value<'a>, usize)>, Error> {
        self.asked.borrow_mut().push(path.join("."));
        match path.first().map(String::as_str) {
            None => Ok(Some((self.all.clone(), 0))),
            Some("unreachable") => Err("the lookup failed".to_owned().into()),
            Some(name) => Ok(self.all.get(name).map(|value| (value, 1))),
        }
    }

    fn now(&self) -> Result<String, Error> {
        Ok("2030-01-31T22:00:00.5Z".to_owned())
    }

    fn random(&self) -> Result<u64, Error> {
        Ok(self.seed.replace(self.seed.get() + 1))
    }
}

fn input() -> Doc {
    Doc::parse(include_str!("input.json")).unwrap()
}

/// The result as JSON, or the error after `error: `.
fn answer(source: &str) -> String {
    let input = input();
    let result = parse(source).and_then(|expr| {
        expr.eval(&Variables::new(&input)).map(|value| value.to_json()).map_err(|error| error.to_string())
    });
    result.unwrap_or_else(|error| format!("error: {error}"))
}

fn check(cases: &str) {
    let cases = cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let wrong = cases.filter_map(|line| {
        let (source, wanted) = line.split_once(" => ").unwrap();
        let found = answer(source);
        let is_right = found == wanted || wanted == "error" && found.starts_with("error: ");
        (!is_right).then(|| format!("{line}\n  but gave {found}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn answers_as_kyverno() {
    check(include_str!("as_kyverno.txt"));
}

#[test]
fn answers_of_its_own() {
    check(include_str!("own.txt"));
}

#[test]
fn asks_only_for_what_it_needs_and_by_the_whole_path() {
    let (input, expr) = (input(), parse("metadata.labels.app.x[0] || @.numbers[?a].b || pattern || never").unwrap());
    let scope = Variables::new(&input);
    assert_eq!(expr.eval(&scope).unwrap().as_str(), Some("^w"));
    assert_eq!(*scope.asked.borrow(), ["metadata.labels.app.x", "numbers", "pattern"]);
}

#[test]
fn a_search_reads_no_variable_and_copies_nothing() {
    let (input, expr) = (input(), parse("labels").unwrap());
    let (scope, metadata) = (Variables::new(&input), input.root().get("metadata").unwrap());
    let found = expr.search(&metadata.into(), &scope).unwrap();
    assert!(std::ptr::eq(found.as_node().unwrap().flat(), metadata.get("labels").unwrap().flat()));
    assert_eq!(expr.eval(&scope).unwrap_err(), Error::Missing("labels".to_owned()));
    assert_eq!(*scope.asked.borrow(), ["labels"]);
}

#[test]
fn tells_what_it_reads_and_calls() {
    let expr =
        parse("[a.b[?c].d | e, sort_by(f, &to_upper(g))[0].h, {i: !(j.k) == length(@)}, a.b, length('l')]").unwrap();
    assert_eq!(expr.reads(), [vec!["a", "b"], vec!["f"], vec!["j", "k"], vec![]]);
    assert_eq!(expr.functions(), ["sort_by", "to_upper", "length"]);
}

#[test]
fn refuses_what_is_deep_or_huge() {
    let laughs: String = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let long = "x".repeat(20_000);
    for (source, problem) in [
        ("(".repeat(10_000), "nests more than 64 levels"),
        (format!("{}a", "!".repeat(10_000)), "nests more than 64 levels"),
        (format!("a{}", "[]".repeat(10_000)), "nests more than 64 levels"),
        (format!("a{}", "[*]".repeat(10_000)), "nests more than 64 levels"),
        (format!("a{}", " == a".repeat(10_000)), "nests more than 64 levels"),
        ("a".repeat(2 << 20), "longer than 1 MiB"),
        (format!("'{long}'{}", " | [@, @]".repeat(60)), "builds more than 128 MiB"),
        (format!("'a'{}", " | [@]".repeat(200)), "more than 100 levels deep"),
        (format!("replace_all('{long}', '', '{long}')[]"), "builds more than 128 MiB"),
        (format!("join('{long}', split('{long}', ''))"), "builds more than 128 MiB"),
        (format!("regex_replace_all('.+', '{long}', '{}')", "$0".repeat(10_000)), "builds more than 128 MiB"),
        (format!("parse_yaml('- &a0 {long}\n{laughs}')"), "builds more than 128 MiB"),
        (format!("parse_json('{}')[]", "[".repeat(200)), "deeper than the limit of 100"),
        (format!("parse_yaml('{}a')", "- ".repeat(200)), "more than 100 levels deep"),
        ("random('(a{300}){300}')".to_owned(), "too long a string"),
    ] {
        let found = answer(&source);
        assert!(found.contains(problem), "{source:.40} gave {found:.200}");
    }
    assert_eq!(answer(&format!("{}pattern", "a.b || ".repeat(5_000))), "\"^w\"");
}

#[test]
fn random_strings_match_their_pattern_and_differ() {
    let input = input();
    for pattern in
        [r"[0-9a-f]{8}", r"^pre-(?:a|bc|\d{2,})+\.[^a-z]?$", r"(?i)(?P<x>[[:alpha:]é_-]{3,5})\x41.*?\n", r"[]\w]{4}"]
    {
        let (expr, whole) = (parse(&format!("random('{pattern}')")).unwrap(), format!("^(?:{pattern})$"));
        let (scope, whole) = (Variables::new(&input), stile_go::regex::compile(&whole).unwrap());
        let made: std::collections::BTreeSet<_> =
            (0..20).map(|_| expr.eval(&scope).unwrap().as_str().unwrap().to_owned()).collect();
        assert!(made.len() > 15 && made.iter().all(|text| whole.is_match(text)), "{pattern} gave {made:?}");
    }
}

#[test]
fn reads_yaml_into_the_flat_form() {
    let read = parse_yaml("\u{feff}- {op: add, value: [1, on]}\r\n").unwrap();
    assert_eq!(read.to_string(), r#"[{"op":"add","value":[1,true]}]"#);
}
