//! A Kubewarden policy that is a WASI command, and does what its setting `do` says.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, reason = "declares imports, which check their pointers themselves")]

use serde_json::{Value, json};

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    safe fn args_sizes_get(count: *mut usize, size: *mut usize) -> u32;
    safe fn args_get(pointers: *mut usize, text: *mut u8) -> u32;
    safe fn fd_read(descriptor: u32, vectors: *const [usize; 2], count: usize, out: *mut usize) -> u32;
    safe fn fd_write(descriptor: u32, vectors: *const [usize; 2], count: usize, out: *mut usize) -> u32;
    safe fn proc_exit(status: u32) -> !;
}

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    safe fn call(a: *const u8, b: usize, c: *const u8, d: usize, e: *const u8, f: usize, g: *const u8, h: usize)
    -> u32;
}

fn subcommand() -> Vec<u8> {
    let (mut count, mut size) = (0, 0);
    args_sizes_get(&raw mut count, &raw mut size);
    let (mut pointers, mut text) = (vec![0; count], vec![0; size]);
    args_get(pointers.as_mut_ptr(), text.as_mut_ptr());
    text[pointers[1] - text.as_ptr() as usize..size - 1].to_vec()
}

/// All that is on standard input, read in small pieces.
fn input() -> Value {
    let (mut all, mut piece, mut length) = (Vec::new(), [0; 100], 0);
    while fd_read(0, &[piece.as_mut_ptr() as usize, piece.len()], 1, &raw mut length) == 0 && length > 0 {
        all.extend(&piece[..length]);
    }
    serde_json::from_slice(&all).unwrap_or_default()
}

fn print(descriptor: u32, text: &str) {
    fd_write(descriptor, &[text.as_ptr() as usize, text.len()], 1, &mut 0);
}

#[unsafe(no_mangle)]
extern "C" fn _start() {
    let payload = input();
    let reply = match &subcommand()[..] {
        b"validate-settings" => json!({"valid": payload["do"].is_string(), "message": "say what to do"}),
        b"validate" => validate(&payload["request"], &payload["settings"]),
        _ => proc_exit(64),
    };
    print(2, "this is no part of the reply");
    print(1, &reply.to_string());
}

fn validate(request: &Value, settings: &Value) -> Value {
    match settings["do"].as_str().unwrap_or_default() {
        "label" => {
            let mut object = request["object"].clone();
            object["metadata"]["labels"]["seen"] = "yes".into();
            json!({"accepted": true, "mutated_object": object})
        }
        "call" => {
            let (name, with) = (settings["name"].as_str().unwrap_or_default(), settings["with"].to_string());
            let [a, b, c, d] = ["kubewarden", "kubernetes", name, &with];
            let status = call(a.as_ptr(), a.len(), b.as_ptr(), b.len(), c.as_ptr(), c.len(), d.as_ptr(), d.len());
            json!({"accepted": false, "message": format!("status {status}: {}", input())})
        }
        "loop" => loop {
            std::hint::black_box(());
        },
        "flood" => loop {
            print(1, &" ".repeat(1 << 16));
        },
        _ => {
            print(2, "last words");
            proc_exit(3)
        }
    }
}
