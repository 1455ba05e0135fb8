//! Every kernel against its plain formula, at sizes around each unrolled width.
//! The test command repeats these under each instruction set.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::simd::*;
use super::*;
use crate::random::{Random, Stream, stream};

fn vector(random: &mut Random, len: usize) -> Vector {
    Vector::from_fn(len, |_| random.random_range(-1.0..1.0))
}

fn column(vector: &Vector) -> DVector<f64> {
    DVector::from_column_slice(vector)
}

fn matrix(rows: &Rows) -> DMatrix<f64> {
    DMatrix::from_rows(&(0..rows.len()).map(|index| column(&rows.row(index)).transpose()).collect::<Vec<_>>())
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    let size = expected.iter().fold(0.0, |size: f64, value| size.max(value.abs()));
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= 1e-11 * size, "{found} is not {expected}");
    }
}

fn check_kernels(random: &mut Random, arms: &Rows, others: &Rows) {
    let dimension = arms.dimension();
    let weights = Vector::from_fn(arms.len(), |arm| if arm % 5 == 3 { 0.0 } else { random.random() });
    let plain = matrix(arms);
    let design = plain.transpose() * DMatrix::from_diagonal(&column(&weights)) * &plain
        + DMatrix::identity(dimension, dimension) * 0.1;
    let inverse = design.clone().try_inverse().unwrap();
    let point = vector(random, dimension);
    let solved = &inverse * column(&point);
    assert_close(&arms.projected(&point), (&plain * column(&point)).as_slice());

    let (other_point, mut pair) = (vector(random, dimension), [(); 2].map(|()| Vector::zeros(arms.len())));
    let [first, second] = &mut pair;
    vectorized!(simd => arms.project_beside(simd, &point, first, Some((&other_point, second))));
    assert_eq!([&pair[0][..], &pair[1]], [&arms.projected(&point)[..], &arms.projected(&other_point)]);

    let mut factor = Factor::of(arms, &weights, 0.1);
    let mut out = Vector::zeros(dimension);
    assert_close(&[factor.solve(&point, &mut out)], &[solved.dot(&column(&point))]);
    assert_close(&out, solved.as_slice());
    assert_close(&[factor.log_determinant()], &[design.determinant().ln()]);
    arms.weighted_sum(&weights, &mut out);
    assert_close(&out, (plain.transpose() * column(&weights)).as_slice());

    let mut norms = Vector::zeros(others.len());
    factor.norms(others, &point, 0.7, &mut norms);
    let offsets = (0..others.len()).map(|index| column(&point) - column(&others.row(index)) * 0.7);
    assert_close(&norms, &offsets.map(|offset| offset.dot(&(&inverse * &offset))).collect::<Vec<_>>());
    if !arms.is_diagonal() {
        let mut chosen = others.subset(&[]);
        for count in [13, 2] {
            let ids: Vec<u32> = (0..count).map(|at| (others.len() - 1 - 5 * at % others.len()) as u32).collect();
            let mut found = Vector::zeros(count);
            chosen.become_subset(others, &ids);
            factor.norms(&chosen, &point, 0.7, &mut found);
            assert_close(&found, &ids.iter().map(|&row| norms[row as usize]).collect::<Vec<_>>());
        }

        let (mut reference, mut difference) = (Factor::new(arms), Factor::new(arms));
        reference.copy_design(&factor);
        for ratio in [0.995, 1.005] {
            difference.build_difference(ratio, &factor, &reference);
            assert_eq!(difference.is_definite(), ratio > 1.0);
        }
    }
    if !arms.is_diagonal() && arms.len() > 24 {
        let (mut rough, heavy) =
            (Factor::new(arms), Vector::from_fn(arms.len(), |arm| weights[arm] * f64::from(weights[arm] > 0.3)));
        let error = rough.build_roughly(0.3, arms, &weights, 0.1);
        let ratio = rough.solve(&point, &mut out) / Factor::of(arms, &heavy, 0.1).solve(&point, &mut out);
        assert!((ratio - 1.0).abs() < error / 10.0 && error < 0.01, "{ratio} with {error}");
        let (mut exact, mut found) = (norms.clone(), norms.clone());
        Factor::of(arms, &heavy, 0.1).norms(others, &point, 0.7, &mut exact);
        rough.rough_norms(others, &point, 0.7, &mut found);
        assert!(found.iter().zip(exact.iter()).all(|(found, exact)| (found / exact - 1.0).abs() < error));
        let (solved, mut residual, [first, second]) = (Vector::from_slice(solved.as_slice()), point.clone(), &mut pair);
        residual.scale(2.0);
        rough.project_and_deduct((arms, &weights), (&solved, first), Some((&point, second)), &mut residual);
        assert_close(&residual, &point);
        assert_eq!([&first[..], second], [&arms.projected(&solved)[..], &arms.projected(&point)]);
        let mut small = point.clone();
        small.scale(1e-6);
        rough.add_rough_projection(arms, &small, second);
        small.add_scaled(1.0, &point);
        assert_close(second, &arms.projected(&small));
    }
    let axes = DMatrix::from_columns(&(0..dimension).map(|index| column(&factor.axis(index))).collect::<Vec<_>>());
    assert_close((&axes * axes.transpose()).as_slice(), inverse.as_slice());

    let duals = Vector::from_fn(others.len(), |index| if index % 3 == 1 { 0.0 } else { random.random() });
    let mut gradients = Vector::zeros(arms.len());
    let mean = Moment::new(arms).gradients(&factor, arms, (others, &point, 0.7), &duals, &mut gradients);
    let offsets = DVector::repeat(others.len(), 1.0) * column(&point).transpose() - matrix(others) * 0.7;
    let cross = &plain * &inverse * offsets.transpose();
    assert_close(&gradients, (cross.component_mul(&cross) * column(&duals)).as_slice());
    assert_close(&[mean], &[norms.dot(&duals)]);
    if !arms.is_diagonal() {
        let (mut rough, mut found) = (factor.clone(), gradients.clone());
        rough.allow_rough_norms();
        Moment::new(arms).gradients(&rough, arms, (others, &point, 0.7), &duals, &mut found);
        let longest = plain.row_iter().map(|row| row.norm_squared()).fold(0.0, f64::max);
        let trace = (&inverse * offsets.transpose()).map(|it| it * it).row_sum().transpose().dot(&column(&duals));
        assert!(
            found.iter().zip(gradients.iter()).all(|(found, exact)| (found - exact).abs() < 1e-6 * longest * trace)
        );
    }

    let mut symmetric = Symmetric::new(arms);
    factor.invert_into(&mut symmetric);
    assert_close(&[symmetric.quadratic(&point)], &[solved.dot(&column(&point))]);
    symmetric.apply(&point, &mut out);
    assert_close(&out, solved.as_slice());
    vectorized!(simd => symmetric.add_outer_in(simd, 0.3, &point));
    let mut forms = Vector::zeros(arms.len());
    symmetric.quadratic_forms(arms, &mut forms);
    let updated = inverse + column(&point) * column(&point).transpose() * 0.3;
    assert_close(&forms, (&plain * updated * plain.transpose()).diagonal().as_slice());

    let least = design.symmetric_eigenvalues().min();
    assert!(Factor::of(arms, &weights, 0.1 - 0.99 * least).is_definite());
    assert!(!Factor::of(arms, &weights, 0.1 - 1.01 * least).is_definite());
}

#[test]
fn kernels_match_plain_formulas() {
    let random = &mut stream(1, Stream::Algorithm);
    for dimension in (1..=26).chain([31, 32, 33, 41, 50, 59, 67]) {
        for len in [dimension + 1, 3 * dimension + 7, 420] {
            let arms = Rows::from_fn(len, dimension, |_, row| *row = vector(random, dimension));
            let unit = Rows::diagonal(Vector::from_fn(dimension, |index| 1.0 + index as f64));
            check_kernels(random, &arms, &arms);
            check_kernels(random, &unit, &arms);
            check_kernels(random, &unit, &unit);
        }
    }
}

#[test]
fn exp_matches_the_standard_library() {
    let ours = |x: f64| vectorized!(simd => exp(simd, splat(simd, x))[3]);
    for step in -34_000..34_000 {
        let x = f64::from(step) * 0.009_999_7;
        assert!((ours(x) / x.exp() - 1.0).abs() < 1e-15, "at {x}");
        let ceiling = vectorized!(simd => exp_ceiling(simd, splat(simd, x))[3]);
        assert!((1.0..CEILING_RATIO).contains(&(ceiling / x.exp())), "at {x}");
    }
    assert_eq!([ours(0.0), ours(-341.0), ours(-1e300), ours(f64::NEG_INFINITY)], [1.0, 0.0, 0.0, 0.0]);
    assert_eq!(ours(f64::INFINITY), ours(EXP_RANGE));
}

#[test]
fn ln_matches_the_standard_library() {
    for step in -3000..3000 {
        let x = 1.0 + f64::from(step) * 4.1e-5;
        assert!((vectorized!(simd => ln(simd, x)) - x.ln()).abs() <= 1e-15 * x.ln().abs(), "at {x}");
    }
}

#[test]
fn the_instruction_set_is_the_one_asked_for() {
    match std::env::var("LEPSBAI_FAST_SIMD").as_deref() {
        Ok("scalar") => assert_eq!(instruction_set(), "fallback"),
        _ => assert_ne!(instruction_set(), "fallback"),
    }
}

#[test]
fn ties_go_to_the_lowest_index_and_padding_never_wins() {
    for len in 1..40 {
        let values = Vector::from_fn(len, |index| if index >= len / 2 { -1.0 } else { -2.0 });
        assert_eq!((values.argmax(), values.argmin()), (len / 2, 0));
    }
}

#[test]
fn a_span_finds_the_rank_and_whitens() {
    let random = &mut stream(2, Stream::Algorithm);
    for (len, rank, dimension) in [(30, 4, 9), (5, 5, 11), (40, 17, 17), (3, 1, 2), (1200, 6, 9)] {
        let basis = Rows::from_fn(rank, dimension, |_, row| *row = vector(random, dimension));
        let mut vectors = vec![Vector::zeros(dimension); len];
        vectors.iter_mut().for_each(|out| basis.weighted_sum(&vector(random, rank), out));
        let span = Span::of(&vectors).unwrap();
        assert_eq!(span.rank(), rank);
        let map = span.whitening(&vectors).unwrap();
        let images = DMatrix::from_fn(len, rank, |i, j| vectors[i].dot(&map[j]));
        let product = if len == rank { images } else { images.transpose() * images };
        assert_close(product.as_slice(), DMatrix::identity(rank, rank).as_slice());
        let outside = span.complement(dimension).unwrap();
        assert_eq!(outside.len(), dimension - rank);
        assert!(outside.iter().all(|normal| vectors.iter().all(|vector| vector.dot(normal).abs() < 1e-13)));
    }
}

#[test]
fn a_sample_gives_the_span_only_if_it_misses_no_vector() {
    let (random, dimension) = (&mut stream(3, Stream::Algorithm), 7);
    let basis = Rows::from_fn(5, dimension, |_, row| *row = vector(random, dimension));
    let mut vectors = vec![Vector::zeros(dimension); 1500];
    vectors.iter_mut().for_each(|out| basis.weighted_sum(&vector(random, 5), out));
    assert_eq!(Span::of_sample(&vectors, 1e-13).unwrap().map(|span| span.rank()), Some(5));
    for odd in [0, 777, 1499] {
        let mut vectors = vectors.clone();
        vectors[odd][2] += 1e-9;
        assert!(Span::of_sample(&vectors, 1e-13).unwrap().is_none_or(|span| span.rank() == 6));
    }
}
