//! A zip file, a workbook, a SQLite database, a Parquet file or compressed text.

#![no_main]

use attestory_formats::ReadOptions;

libfuzzer_sys::fuzz_target!(
    // An import turns a panic in another project's decoder into an error, which the fuzzer's own
    // hook would not wait for. A panic that gets out of the target is still a crash.
    init: std::panic::set_hook(Box::new(|_| {})),
    |bytes: &[u8]| {
        let mut options = ReadOptions::default();
        options.all_sheets = true;
        let _ = fuzz::read_source("t", bytes, options);
    }
);
