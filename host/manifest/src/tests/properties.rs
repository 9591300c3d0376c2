use fastrand::Rng;
use stile_values::{Builder, Doc};

use crate::{parse, to_yaml};

const PIECES: [&str; 40] = [
    "a",
    "yes",
    "N",
    "null",
    "~",
    "0644",
    "1e3",
    "1:30",
    "100m",
    "2001-01-01",
    "<<",
    "=",
    "-",
    "--x",
    "---",
    "...",
    ":",
    ": ",
    " ",
    "\t",
    "\n",
    "\n  ",
    "\r",
    "#",
    "\"",
    "'",
    "\\",
    "[",
    "]",
    "{",
    "}",
    ",",
    "&a ",
    "*a",
    "!",
    "|",
    "? ",
    "- ",
    "é😀",
    "\u{1b}\u{85}\u{2028}\u{feff}",
];

fn random_text(rng: &mut Rng, pieces: usize) -> String {
    (0..rng.usize(..=pieces)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

fn write_random(rng: &mut Rng, depth: usize, out: &mut Builder) {
    match rng.usize(..if depth == 0 { 4 } else { 8 }) {
        0 => out.number(rng.choice(["0", "-12", "1.5", "1e21", "2E-9", "123456789012345678901234567890"]).unwrap()),
        1..4 => out.string(&random_text(rng, 4)),
        4 | 5 => out.list(|out| (0..rng.usize(..4)).for_each(|_| write_random(rng, depth - 1, out))),
        _ => out.map(|out| {
            for key in [random_text(rng, 2), "long".repeat(rng.usize(3..300))].into_iter().take(rng.usize(..3)) {
                write_random(rng, depth - 1, out.key(&key));
            }
        }),
    }
}

#[test]
fn written_yaml_reads_back_the_same() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let doc = Doc::build(|out| write_random(&mut rng, 3, out));
        let yaml = to_yaml(doc.root());
        let read = parse("-", yaml.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{yaml}"));
        assert_eq!(read[0].doc, doc, "{yaml}");
    }
}

#[test]
fn text_that_another_reader_would_take_for_something_else_is_quoted() {
    let doc =
        Doc::parse(r#"{"on":["1:30","2001-01-01","=","0o7","1e3","128Mi","--v=2",1e3],"a":{"b":"x\ny\n","c":{}}}"#);
    let expected = "\"on\":\n  - \"1:30\"\n  - \"2001-01-01\"\n  - \"=\"\n  - \"0o7\"\n  - \"1e3\"\n  - 128Mi\n  - --v=2\n  - 1.0e+3\n\
                    a:\n  b: |\n    x\n    y\n  c: {}\n";
    assert_eq!(to_yaml(doc.unwrap().root()), expected);
}

#[test]
fn any_text_gives_documents_or_an_error_at_one_of_its_lines() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..100_000 {
        let text = random_text(&mut rng, 12);
        let line = match parse("f", text.as_bytes()) {
            Ok(manifests) => manifests.last().map_or(1, |manifest| manifest.line),
            Err(error) => error.to_string().split(':').nth(1).unwrap().parse().unwrap(),
        };
        assert!((1..=text.split(['\n', '\r']).count()).contains(&line), "{text:?}");
    }
}
