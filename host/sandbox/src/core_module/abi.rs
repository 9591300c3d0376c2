//! The WIT's imports in the canonical ABI. They pass only strings and bytes, call what a component's imports call,
//! and trap where those do.

use wasmtime::component::Resource;
use wasmtime::{Caller, Engine, Linker, Trap, ensure};

use crate::imports::{Heap, HostReview, HostSetup, Lent, MAX_OUTPUT_BYTES, State, too_much_output};
use crate::meter::Stop;

/// The names of the host's functions differ without those of their interfaces, and are quicker to find.
pub const HOST: &str = "";
/// A call is lent one resource, so this is the only handle that there is.
pub const HANDLE: u32 = 1;

type Guest<'c> = Caller<'c, State>;

fn busy() -> wasmtime::Error {
    wasmtime::Error::msg("it called the host from its allocator, or after it had returned")
}

/// For a guest that may call the host, and holds this resource.
fn heap<'g>(guest: &'g mut Guest<'_>, handle: u32, resource: Lent) -> wasmtime::Result<&'g mut Heap> {
    let heap = guest.data_mut().heap.as_mut().ok_or_else(busy)?;
    ensure!(handle == HANDLE && heap.lent == Some(resource), "unknown handle index {handle}");
    Ok(heap)
}

fn bytes_at(memory: &[u8], start: u32, length: u32) -> wasmtime::Result<&[u8]> {
    Ok(memory.get(start as usize..).and_then(|rest| rest.get(..length as usize)).ok_or(Trap::MemoryOutOfBounds)?)
}

fn words_at(memory: &[u8], place: u32, count: u32) -> wasmtime::Result<&[[u8; 4]]> {
    ensure!(place.is_multiple_of(4), "pointer not aligned");
    Ok(bytes_at(memory, place, 4 * count)?.as_chunks().0)
}

/// `room` is how much more the host takes in this call.
fn text_at(memory: &[u8], start: u32, length: u32, room: &mut usize) -> wasmtime::Result<String> {
    let bytes = bytes_at(memory, start, length)?;
    *room = room.checked_sub(bytes.len()).ok_or_else(|| wasmtime::Error::new(Stop::Failed(too_much_output())))?;
    Ok(std::str::from_utf8(bytes)?.to_owned())
}

/// The string whose address and length are at `place`.
pub fn returned_text(memory: &[u8], place: u32) -> wasmtime::Result<String> {
    let words = words_at(memory, place, 2)?;
    text_at(memory, u32::from_le_bytes(words[0]), u32::from_le_bytes(words[1]), &mut (2 * MAX_OUTPUT_BYTES))
}

/// The `result<_, string>` at `place`.
pub fn returned_result(memory: &[u8], place: u32) -> wasmtime::Result<Result<(), String>> {
    match words_at(memory, place, 3)?[0][0] {
        0 => Ok(Ok(())),
        1 => Ok(Err(returned_text(memory, place + 4)?)),
        _ => Err(wasmtime::Error::msg("invalid expected discriminant")),
    }
}

/// Writes at `place` the case of an option or a result, if it is one, and then where `bytes` were put, if any.
fn give(guest: &mut Guest<'_>, place: u32, case: Option<bool>, bytes: Option<&[u8]>) -> wasmtime::Result<()> {
    // Taken, so that the allocator cannot have the host hold one copy after another.
    let (heap, case_words) = (guest.data_mut().heap.take().ok_or_else(busy)?, u32::from(case.is_some()));
    words_at(heap.memory.data(&mut *guest), place, case_words + 2)?;
    let write = |guest: &mut Guest<'_>, place: u32, bytes: &[u8]| heap.memory.write(guest, place, bytes);
    if let Some(case) = case {
        write(guest, place, &[case.into()])?;
    }
    if let Some(bytes) = bytes {
        let realloc = heap.realloc.as_ref().ok_or_else(|| wasmtime::Error::msg("it has no allocator"))?;
        let length = u32::try_from(bytes.len())?;
        let start = realloc.call(&mut *guest, (0, 0, 1, length))?;
        write(guest, start, bytes)?;
        write(guest, place + 4 * case_words, [start, length].map(u32::to_le_bytes).as_flattened())?;
    }
    guest.data_mut().heap = Some(heap);
    Ok(())
}

/// Defines each method of `review` from its arguments, which are all strings, and what is to be done with its result.
macro_rules! methods {
    ($linker:ident: $($name:literal $method:ident($($start:ident $length:ident),*) $(-> $place:ident $answer:expr)?;)*) => {$(
        $linker.func_wrap(
            HOST,
            concat!("[method]review.", $name),
            |mut guest: Guest<'_>, handle: u32, $($start: u32, $length: u32,)* $($place: u32)?| -> wasmtime::Result<()> {
                let (memory, mut room) = (heap(&mut guest, handle, Lent::Review)?.memory, 2 * MAX_OUTPUT_BYTES);
                $(let $start = text_at(memory.data(&mut guest), $start, $length, &mut room)?;)*
                let _result = guest.data_mut().$method(Resource::new_borrow(0), $($start),*)?;
                $($answer(&mut guest, $place, _result)?;)?
                Ok(())
            },
        )?;
    )*};
}

fn plain(guest: &mut Guest<'_>, place: u32, bytes: impl AsRef<[u8]>) -> wasmtime::Result<()> {
    give(guest, place, None, Some(bytes.as_ref()))
}

fn option(guest: &mut Guest<'_>, place: u32, bytes: Option<impl AsRef<[u8]>>) -> wasmtime::Result<()> {
    give(guest, place, Some(bytes.is_some()), bytes.as_ref().map(AsRef::as_ref))
}

fn result(guest: &mut Guest<'_>, place: u32, result: Result<String, String>) -> wasmtime::Result<()> {
    let (Ok(text) | Err(text)) = &result;
    give(guest, place, Some(result.is_err()), Some(text.as_bytes()))
}

/// A module that imports a method which is missing here runs as a component.
pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    methods! { linker:
        "json" json(pointer a) -> place option;
        "flat" flat(pointer a) -> place option;
        "violation" violation(rule a, path b, message c);
        "rests-on" rests_on(json a);
        "set" set(path a, json b);
        "insert" insert(path a, json b);
        "remove" remove(path a);
        "lookup-json" lookup_json(query a) -> place plain;
        "lookup-flat" lookup_flat(query a) -> place plain;
        "verify-image" verify_image(image a, signers b) -> place result;
        "attestations" attestations(image a, signers b) -> place result;
        "image-metadata" image_metadata(image a) -> place result;
        "schema" schema(path a) -> place option;
        "schema-of" schema_of(api_version a, kind b, path c) -> place option;
        "authorize" authorize(spec a) -> place plain;
        "time-zone" time_zone(name a) -> place option;
        "audit-annotation" audit_annotation(key a, value b);
        "answer" answer(json a);
        "log" log(message a);
    }
    linker.func_wrap(HOST, "[method]setup.settings", |mut guest: Guest<'_>, handle: u32, place: u32| {
        heap(&mut guest, handle, Lent::Setup)?;
        let settings = guest.data_mut().settings(Resource::new_borrow(0))?;
        plain(&mut guest, place, settings)
    })?;
    linker.func_wrap(HOST, "[method]setup.narrow", |mut guest: Guest<'_>, handle: u32, start: u32, length: u32| {
        let memory = heap(&mut guest, handle, Lent::Setup)?.memory;
        let json = text_at(memory.data(&mut guest), start, length, &mut { MAX_OUTPUT_BYTES })?;
        guest.data_mut().narrow(Resource::new_borrow(0), json)
    })?;
    for (name, resource) in [("[resource-drop]setup", Lent::Setup), ("[resource-drop]review", Lent::Review)] {
        linker.func_wrap(HOST, name, move |mut guest: Guest<'_>, handle: u32| {
            heap(&mut guest, handle, resource).map(|heap| heap.lent = None)
        })?;
    }
    Ok(linker)
}
