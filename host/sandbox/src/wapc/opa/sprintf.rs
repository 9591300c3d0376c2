//! Rego's `sprintf`, which is Go's with other values printed as Rego.

const MAX_DEPTH: usize = 128;
const MAX_WIDTH: usize = 1024;
const MAX_BYTES: usize = 4 << 20;

/// Both arguments are in Rego's syntax. An error says what limit they pass.
pub(super) fn sprintf(format: &str, values: &str) -> Result<Option<String>, &'static str> {
    let (Ok(format), Some(mut values)) = (serde_json::from_str::<String>(format), values.strip_prefix('[')) else {
        return Ok(None);
    };
    let values = items(&mut values, 0).ok_or("a value that is nested too deeply")?;
    let (mut out, mut rest, mut next, mut read) = (String::new(), &*format, 0, 0);
    while let Some((plain, directive)) = rest.split_once('%') {
        out += plain;
        let end = directive.find(|letter: char| !letter.is_ascii_digit() && !"+-# .[]".contains(letter));
        let (options, tail) = directive.split_at(end.unwrap_or(directive.len()));
        let Some(verb) = tail.chars().next() else { return Ok(Some(out + "%!(NOVERB)")) };
        rest = &tail[verb.len_utf8()..];
        if verb == '%' {
            out.push('%');
            continue;
        }
        let (options, index) = options.split_once('[').unwrap_or((options, ""));
        next = index.trim_end_matches(']').parse::<usize>().map_or(next, |index| index.wrapping_sub(1));
        out += &values.get(next).map_or_else(|| format!("%!{verb}(MISSING)"), |value| print(value, options, verb));
        read += values.get(next).map_or(0, String::len);
        next = next.saturating_add(1);
        if out.len().max(read) > MAX_BYTES {
            return Err("a result past the limit of 4 MiB");
        }
    }
    Ok(Some(out + rest))
}

fn print(value: &str, options: &str, verb: char) -> String {
    let sizes = options.trim_start_matches(['+', '-', '#', ' ', '0']);
    let flags = &options[..options.len() - sizes.len()];
    let size = |digits: &str| digits.parse().unwrap_or(0_usize).min(MAX_WIDTH);
    let (width, precision) = sizes.split_once('.').map_or((size(sizes), None), |(a, b)| (size(a), Some(size(b))));
    let string = serde_json::from_str::<String>(value).unwrap_or_else(|_| value.to_owned());
    let text = match (verb, value.parse::<i128>().ok(), value.parse::<f64>().ok()) {
        ('v' | 'd', Some(number), _) if flags.contains('+') && verb == 'd' => format!("{number:+}"),
        ('v' | 'd', Some(number), _) => number.to_string(),
        ('x' | 'X' | 'o' | 'b', Some(number), _) => {
            let (sign, size) = (if number < 0 { "-" } else { "" }, number.unsigned_abs());
            match verb {
                'x' => format!("{sign}{size:x}"),
                'X' => format!("{sign}{size:X}"),
                'o' => format!("{sign}{size:o}"),
                _ => format!("{sign}{size:b}"),
            }
        }
        (_, Some(number), _) => format!("%!{verb}(int={number})"),
        ('f' | 'F', _, Some(number)) => format!("{number:.*}", precision.unwrap_or(6)),
        ('v' | 'g', _, Some(number)) => number.to_string(),
        (_, _, Some(number)) => format!("%!{verb}(float64={number})"),
        ('v' | 's', ..) => string.chars().take(precision.unwrap_or(usize::MAX)).collect(),
        ('q', ..) => serde_json::Value::from(string).to_string(),
        ('x', ..) => hex::encode(string),
        _ => format!("%!{verb}(string={string})"),
    };
    match (flags.contains('-'), flags.contains('0'), text.strip_prefix('-')) {
        (true, ..) => format!("{text:<width$}"),
        (_, true, Some(digits)) => format!("-{digits:0>0$}", width.saturating_sub(1)),
        (_, true, None) => format!("{text:0>width$}"),
        _ => format!("{text:>width$}"),
    }
}

/// Reads up to the closing bracket. An entry of an object is one item.
fn items(rest: &mut &str, depth: usize) -> Option<Vec<String>> {
    let mut found = Vec::new();
    loop {
        if let Some(after) = rest.strip_prefix([']', '}']) {
            *rest = after;
            return Some(found);
        }
        let mut item = term(rest, depth)?;
        if let Some(after) = rest.strip_prefix(':') {
            *rest = after;
            item = format!("{item}: {}", term(rest, depth)?);
        }
        found.push(item);
        *rest = rest.strip_prefix(',').unwrap_or(*rest);
    }
}

/// Reads one value, and prints it as OPA does: with spaces, and with sets and objects in order.
fn term(rest: &mut &str, depth: usize) -> Option<String> {
    *rest = rest.trim_start();
    let first = rest.chars().next().filter(|_| depth < MAX_DEPTH)?;
    let length = match first {
        '[' | '{' => {
            *rest = &rest[1..];
            let mut found = items(rest, depth + 1)?;
            if first == '[' {
                return Some(format!("[{}]", found.join(", ")));
            }
            let number = |item: &String| item.parse::<f64>().unwrap_or(f64::INFINITY);
            found.sort_by(|one, other| number(one).total_cmp(&number(other)).then_with(|| one.cmp(other)));
            return Some(format!("{{{}}}", found.join(", ")));
        }
        '"' => {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            strings.next()?.ok()?;
            strings.byte_offset()
        }
        _ => rest.find([',', ':', ']', '}']).filter(|length| *length > 0)?,
    };
    let (scalar, after) = rest.split_at(length);
    *rest = after;
    Some(scalar.to_owned())
}
