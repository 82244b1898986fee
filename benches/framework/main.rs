//! What the framework's own operations cost, with SimpleLanguage as the guest.
//!
//! Each benchmark checks the engine's statistics, so that it fails rather than measure something
//! else when a policy changes. `cargo test --bench framework` runs each once.

mod allocation;
mod compilation;
mod deoptimization;
mod guest;

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};

fn briefly() -> Criterion {
    Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_millis(1200))
        .sample_size(10)
        .nresamples(10_000)
}

criterion_group! {
    name = framework;
    config = briefly();
    targets =
        compilation::partial_evaluation,
        compilation::latency,
        deoptimization::failed_guard,
        allocation::objects,
}
criterion_main!(framework);
