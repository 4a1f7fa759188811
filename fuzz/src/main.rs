//! libFuzzer's entry. `make fuzz` builds and runs it.

#![no_main]

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| reeltrace_fuzz::feed(input));

fn write_seeds() {
    let Some(corpus) = std::env::args().nth(1).filter(|it| std::path::Path::new(it).is_dir()) else { return };
    for (number, seed) in reeltrace_fuzz::seeds().into_iter().enumerate() {
        std::fs::write(format!("{corpus}/seed-{number}"), seed).expect("the corpus is writable");
    }
}
