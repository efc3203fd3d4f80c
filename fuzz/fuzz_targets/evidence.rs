#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(remit_fuzz::evidence(bytes)));
