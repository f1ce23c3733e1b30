mod guard;
mod parsers;

use proptest::test_runner::{Config, RngSeed};

/// `PROPTEST_CASES` turns the quick run into a long one.
fn seeded() -> Config {
    let cases = Config::default().cases.max(1_000);
    Config { cases, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}
