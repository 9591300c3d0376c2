//! A look into a core module before it is compiled. What is malformed reads as absent.

const HEADER: &[u8] = b"\0asm\x01\0\0\0";
const CUSTOM: u8 = 0;
const EXPORTS: u8 = 7;

pub(super) fn custom<'a>(wasm: &'a [u8], name: &str) -> Option<&'a [u8]> {
    sections(wasm, CUSTOM).find_map(|mut body| (sized(&mut body)? == name.as_bytes()).then_some(body))
}

pub(super) fn exports(wasm: &[u8], name: &str) -> bool {
    let find = |mut body: &[u8]| {
        number(&mut body)?;
        while sized(&mut body)? != name.as_bytes() {
            // Its sort and its index.
            body.split_off_first()?;
            number(&mut body)?;
        }
        Some(())
    };
    sections(wasm, EXPORTS).find_map(find).is_some()
}

fn sections(wasm: &[u8], wanted: u8) -> impl Iterator<Item = &[u8]> {
    let mut rest = wasm.strip_prefix(HEADER).unwrap_or_default();
    let all = std::iter::from_fn(move || Some((*rest.split_off_first()?, sized(&mut rest)?)));
    all.filter_map(move |(id, body)| (id == wanted).then_some(body))
}

fn sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = number(bytes)?;
    bytes.split_off(..length)
}

/// In LEB128.
fn number(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0;
    for shift in (0..32).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
