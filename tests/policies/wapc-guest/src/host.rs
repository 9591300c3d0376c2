//! The imports of waPC and WASI.
#![allow(unsafe_code, reason = "declares imports, which check their pointers themselves")]

#[link(wasm_import_module = "wapc")]
unsafe extern "C" {
    safe fn __guest_request(operation: *mut u8, payload: *mut u8);
    safe fn __guest_response(at: *const u8, length: usize);
    safe fn __guest_error(at: *const u8, length: usize);
    safe fn __host_call(
        binding: *const u8,
        binding_length: usize,
        namespace: *const u8,
        namespace_length: usize,
        operation: *const u8,
        operation_length: usize,
        payload: *const u8,
        payload_length: usize,
    ) -> u32;
    safe fn __host_response_len() -> usize;
    safe fn __host_response(at: *mut u8);
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    safe fn clock_time_get(clock: u32, precision: u64, out: *mut u64) -> u32;
    safe fn random_get(at: *mut u8, length: usize) -> u32;
    safe fn fd_write(descriptor: u32, vectors: *const [usize; 2], count: usize, out: *mut usize) -> u32;
    safe fn fd_prestat_get(descriptor: u32, out: *mut u64) -> u32;
    safe fn poll_oneoff(subscriptions: *const [u64; 6], events: *mut [u64; 4], count: usize, out: *mut usize) -> u32;
    pub safe fn proc_exit(status: u32) -> !;
}

#[unsafe(no_mangle)]
extern "C" fn __guest_call(operation_length: usize, payload_length: usize) -> u32 {
    let (mut operation, mut payload) = (vec![0; operation_length], vec![0; payload_length]);
    __guest_request(operation.as_mut_ptr(), payload.as_mut_ptr());
    let reply = crate::reply(&operation, &serde_json::from_slice(&payload).unwrap_or_default());
    if let Some(error) = reply.as_str() {
        __guest_error(error.as_ptr(), error.len());
        return 0;
    }
    let reply = reply.to_string();
    __guest_response(reply.as_ptr(), reply.len());
    1
}

/// Ends as a TinyGo program does.
#[unsafe(no_mangle)]
extern "C" fn _start() {
    proc_exit(0)
}

/// None if the host answers with an error.
pub fn call(name: &str, payload: &str) -> Option<Vec<u8>> {
    let (binding, (namespace, operation)) = ("kubewarden", name.split_once('/')?);
    let status = __host_call(
        binding.as_ptr(),
        binding.len(),
        namespace.as_ptr(),
        namespace.len(),
        operation.as_ptr(),
        operation.len(),
        payload.as_ptr(),
        payload.len(),
    );
    let mut answer = vec![0; __host_response_len()];
    __host_response(answer.as_mut_ptr());
    (status == 1).then_some(answer)
}

pub fn print(text: &str) {
    fd_write(2, &[text.as_ptr() as usize, text.len()], 1, &mut 0);
}

pub fn nanoseconds() -> u64 {
    let mut time = 0;
    clock_time_get(1, 0, &raw mut time);
    time
}

pub fn sleep(nanoseconds: u64) {
    poll_oneoff(&[0, 0, 1, nanoseconds, 0, 0], &mut [0; 4], 1, &mut 0);
}

pub fn random() -> [u8; 16] {
    let mut bytes = [0; 16];
    random_get(bytes.as_mut_ptr(), bytes.len());
    bytes
}

pub fn has_folder() -> bool {
    fd_prestat_get(3, &mut 0) == 0
}
