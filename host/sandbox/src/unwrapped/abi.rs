//! The WIT's imports in the canonical ABI. They pass only strings and bytes, and call what a component's imports call.

use wasmtime::component::Resource;
use wasmtime::{AsContextMut, Caller, Engine, Linker, Memory, Trap, TypedFunc};

use crate::call::State;
use crate::imports::{HostReview, HostSetup, MAX_OUTPUT_BYTES, too_much_output};
use crate::meter::Stop;

/// How to hand a guest something.
pub struct Heap {
    pub memory: Memory,
    pub realloc: TypedFunc<(u32, u32, u32, u32), u32>,
}

type Guest<'c> = Caller<'c, State>;

fn busy() -> wasmtime::Error {
    wasmtime::Error::msg("it called the host from its allocator")
}

fn bytes_at(memory: &[u8], start: u32, length: u32) -> wasmtime::Result<&[u8]> {
    Ok(memory.get(start as usize..).and_then(|rest| rest.get(..length as usize)).ok_or(Trap::MemoryOutOfBounds)?)
}

fn text_at(memory: &[u8], start: u32, length: u32) -> wasmtime::Result<String> {
    if length as usize > 2 * MAX_OUTPUT_BYTES {
        return Err(wasmtime::Error::new(Stop::Failed(too_much_output())));
    }
    Ok(std::str::from_utf8(bytes_at(memory, start, length)?)?.to_owned())
}

/// The string whose address and length are at `place`.
pub fn returned_text(memory: &[u8], place: u32) -> wasmtime::Result<String> {
    let (words, _) = bytes_at(memory, place, 8)?.as_chunks();
    text_at(memory, u32::from_le_bytes(words[0]), u32::from_le_bytes(words[1]))
}

/// The `result<_, string>` at `place`.
pub fn returned_result(memory: &[u8], place: u32) -> wasmtime::Result<Result<(), String>> {
    Ok(if bytes_at(memory, place, 4)?[0] == 0 { Ok(()) } else { Err(returned_text(memory, place.saturating_add(4))?) })
}

fn text(guest: &Guest<'_>, start: u32, length: u32) -> wasmtime::Result<String> {
    text_at(guest.data().heap.as_ref().ok_or_else(busy)?.memory.data(guest), start, length)
}

/// Writes at `place` the case of an option or a result, if it is one, and then where `bytes` were put.
fn give(guest: &mut Guest<'_>, place: u32, case: Option<bool>, bytes: &[u8]) -> wasmtime::Result<()> {
    // Taken, so that the allocator cannot have the host hold one copy after another.
    let (heap, length) = (guest.data_mut().heap.take().ok_or_else(busy)?, u32::try_from(bytes.len())?);
    let start = if bytes.is_empty() { 1 } else { heap.realloc.call(&mut *guest, (0, 0, 1, length))? };
    let words = [case.unwrap_or_default().into(), start, length].map(u32::to_le_bytes);
    for (place, bytes) in [(start, bytes), (place, words[usize::from(case.is_none())..].as_flattened())] {
        heap.memory.write(guest.as_context_mut(), place as usize, bytes).map_err(|_| Trap::MemoryOutOfBounds)?;
    }
    guest.data_mut().heap = Some(heap);
    Ok(())
}

/// Defines each method of `review` from its arguments, which are all strings, and what is to be done with its result.
macro_rules! methods {
    ($linker:ident: $($name:literal $method:ident($($start:ident $length:ident),*) $(-> $place:ident $answer:expr)?;)*) => {$(
        $linker.func_wrap(
            ADMISSION,
            concat!("[method]review.", $name),
            |mut guest: Guest<'_>, _: u32, $($start: u32, $length: u32,)* $($place: u32)?| -> wasmtime::Result<()> {
                $(let $start = text(&guest, $start, $length)?;)*
                let _result = guest.data_mut().$method(Resource::new_borrow(0), $($start),*)?;
                $($answer(&mut guest, $place, _result)?;)?
                Ok(())
            },
        )?;
    )*};
}

const ADMISSION: &str = "stile:policy/admission@1.0.0";
const LOADING: &str = "stile:policy/loading@1.0.0";

fn plain(guest: &mut Guest<'_>, place: u32, bytes: impl AsRef<[u8]>) -> wasmtime::Result<()> {
    give(guest, place, None, bytes.as_ref())
}

fn option(guest: &mut Guest<'_>, place: u32, bytes: Option<impl AsRef<[u8]>>) -> wasmtime::Result<()> {
    give(guest, place, Some(bytes.is_some()), bytes.as_ref().map_or(&[], AsRef::as_ref))
}

fn result(guest: &mut Guest<'_>, place: u32, result: Result<String, String>) -> wasmtime::Result<()> {
    let (Ok(text) | Err(text)) = &result;
    give(guest, place, Some(result.is_err()), text.as_bytes())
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
        "answer" answer(json a);
        "log" log(message a);
    }
    linker.func_wrap(LOADING, "[method]setup.settings", |mut guest: Guest<'_>, _: u32, place: u32| {
        let settings = guest.data_mut().settings(Resource::new_borrow(0))?;
        plain(&mut guest, place, settings)
    })?;
    linker.func_wrap(LOADING, "[resource-drop]setup", |_: u32| {})?;
    linker.func_wrap(ADMISSION, "[resource-drop]review", |_: u32| {})?;
    Ok(linker)
}
