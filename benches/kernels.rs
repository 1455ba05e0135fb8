//! The kernels of a round, one at a time: `cargo bench --package lepsbai-benches`.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use lepsbai_core::kernels::{Factor, Rows, Vector, generic_weight};

/// The throughput counts the multiply-adds of the plain formula.
fn kernels(criterion: &mut Criterion) {
    for (dimension, len) in [(2, 4), (12, 20), (13, 37), (20, 200), (50, 2000)] {
        let entry = |row: usize, column: usize| generic_weight(row * dimension + column) - 0.75;
        let arms =
            Rows::from_fn(len, dimension, |row, out| *out = Vector::from_fn(dimension, |column| entry(row, column)));
        let (weights, point, mut out) = (Vector::from_fn(len, generic_weight), arms.row(0), Vector::zeros(len));
        let mut factor = Factor::of(&arms, &weights, 0.1);
        let mut group = criterion.benchmark_group(format!("d={dimension} K={len}"));
        group.throughput(Throughput::Elements((len * dimension * (dimension + 1) / 2) as u64));
        group.bench_function("build", |bencher| bencher.iter(|| factor.build(&arms, &weights, 0.1)));
        group.bench_function("norms", |bencher| bencher.iter(|| factor.norms(&arms, &point, 1.0, &mut out)));
        group.throughput(Throughput::Elements((len * dimension) as u64));
        group.bench_function("project", |bencher| bencher.iter(|| arms.project(&point, &mut out)));
    }
}

criterion_group!(benches, kernels);
criterion_main!(benches);
