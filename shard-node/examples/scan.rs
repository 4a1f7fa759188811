//! Times the scan of lists, for `benchmark/scan_check.py`. usage: scan LISTS CODES_PER_LIST RADIUS < NUMBERS
//!
//! The numbers have 64 bits: all codes list by list, then each query's list and code. For each level of vector
//! instructions it prints the name, the number of matches, and the least seconds of five rounds.

use std::error::Error;
use std::io::Read;
use std::time::Instant;

use reeltrace_shard_node::hamming::within;

fn main() -> Result<(), Box<dyn Error>> {
    let numbers: Vec<usize> = std::env::args().skip(1).map(|word| word.parse()).collect::<Result<_, _>>()?;
    let [lists, length, radius] = numbers[..] else { return Err("expected LISTS CODES_PER_LIST RADIUS".into()) };
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let (codes, queries) = input.as_chunks::<8>().0.split_at(lists * length);
    for level in reeltrace_simd::all() {
        let mut found = Vec::new();
        let mut round = || {
            let started = Instant::now();
            found.clear();
            for [list, code] in queries.as_chunks().0.iter().map(|query| query.map(u64::from_le_bytes)) {
                within(level, &codes[list as usize * length..][..length], code, radius as u32, &mut found);
            }
            started.elapsed()
        };
        let least = (0..5).map(|_| round()).min().expect("there are rounds");
        println!("{} {} {}", reeltrace_simd::name(level), found.len(), least.as_secs_f64());
    }
    Ok(())
}
