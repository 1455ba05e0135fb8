//! Working coordinates, chosen once: the arms span the space, have unit noise and satisfy Σ aaᵀ = I.
//!
//! Costs do not change under a linear change of basis, so raw units and collinear columns cost no accuracy.

use std::cell::LazyCell;
use std::sync::{Arc, OnceLock};

use super::offsets::Offsets;
use super::twins::Twins;
use super::{Features, Table};
use crate::error::{Result, require};
use crate::interrupt;
use crate::linalg::{Factor, Rows, Span, Vector};

/// Only a direction that is lost to rounding is dropped. One that is barely above it is kept, or the arms are refused.
const RANK_TOLERANCE: f64 = 3e-14;

/// A row of the user's answers. Inside, an answer is a `usize` that numbers the distinct ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Row(pub usize);

#[derive(Clone, Debug)]
pub struct Geometry {
    /// Diagonal when the arms are linearly independent.
    pub arms: Arc<Rows>,
    /// The distinct answers. The same allocation as `arms` when they coincide.
    pub answers: Arc<Rows>,
    /// An answer's mean times this is in the user's units.
    pub unit: f64,
    /// An arm's value times this has unit noise.
    pub inverse_scales: Vec<f64>,
    basis: OnceLock<Vec<usize>>,
    /// The arms and the scales of their columns, if `basis` is still to be found from them.
    unpivoted: Option<(Arc<Table>, Vec<f64>)>,
    /// L: the longest arm in the user's coordinates, over its noise scale.
    pub longest_arm: f64,
    /// The user's first row for each distinct answer.
    row_of_answer: Vec<usize>,
    answer_of_row: Vec<usize>,
    /// Whether the arms can measure the answers' means, and not just their differences.
    pub means_are_measurable: bool,
    pub void_rivals: Option<Arc<[u32]>>,
    /// From the user's coordinates to the working ones.
    map: Rows,
    offsets: Option<Offsets>,
}

impl Geometry {
    /// If means are compared by their `ratio`, an answer that is that multiple of another is no rival of it.
    pub fn new(features: &Features, scales: Vec<f64>, ratio: Option<f64>) -> Result<Self> {
        if features.arms.is_identity() {
            return Ok(Self::independent(&scales, (0..scales.len()).collect()));
        }
        let length = |arm: usize| features.arms.row(arm).iter().map(|v| v * v).sum::<f64>().sqrt() / scales[arm];
        let longest_arm = (0..scales.len()).map(length).fold(0.0, f64::max);
        let offsets = Offsets::find(&features.arms);
        let features = &offsets.as_ref().map_or_else(|| features.clone(), |offsets| offsets.remove(features));
        let (table, choices) = (&*features.arms, features.answers());
        let unit = scales.iter().copied().fold(0.0, f64::max);
        let boosts: Vec<f64> = scales.iter().map(|scale| unit / scale).collect();
        let columns = inverse_column_scales(table, choices);
        let (row_of_answer, answer_of_row, void_rivals) = distinct_answers(choices, &columns, ratio)?;

        let (map, basis, means_are_measurable) = if table.is_diagonal() {
            let entries = Vector::from_fn(table.len(), |arm| 1.0 / (table.row(arm)[arm] * boosts[arm]));
            (Rows::diagonal(entries), Some((0..table.len()).collect()), true)
        } else if let Some(whitening) = wide_whitening(table, &columns, &boosts)? {
            (Rows::from_fn(table.columns, table.columns, |i, row| *row = scaled(&whitening[i], &columns)), None, true)
        } else {
            let mut vectors = scaled_rows(table, &columns);
            let sampled = Span::of_sample(&vectors, RANK_TOLERANCE)?;
            let is_sampled = sampled.is_some();
            let span = sampled.map_or_else(|| Span::within(&vectors, RANK_TOLERANCE), Ok)?;
            let measurable = check_span(&span, features, &columns, ratio)?;
            require!(span.rank() > 0, "every row of arms is zero, so nothing can be measured");
            vectors.iter_mut().zip(&boosts).for_each(|(vector, &boost)| vector.scale(boost));
            let whitening = span.whitening(&vectors)?;
            let map = Rows::from_fn(span.rank(), table.columns, |i, row| *row = scaled(&whitening[i], &columns));
            (map, (!is_sampled).then_some(span.pivots), measurable)
        };

        let independent = map.len() == table.len();
        let whitened = || mapped(&map, table, &(0..table.len()).collect::<Vec<_>>(), |arm| boosts[arm], "arms");
        let dense = (!map.is_diagonal()).then(|| whitened().and_then(check_whitened)).transpose()?;
        let arms = Arc::new(
            dense.filter(|_| !independent).unwrap_or_else(|| Rows::diagonal(Vector::filled(table.len(), 1.0))),
        );
        let same_rows = row_of_answer.len() == table.len() && choices.values == table.values;
        let answers = if same_rows && boosts.iter().all(|&boost| boost == 1.0) {
            Arc::clone(&arms)
        } else if same_rows && independent {
            Arc::new(Rows::diagonal(Vector::from_fn(table.len(), |arm| 1.0 / boosts[arm])))
        } else {
            Arc::new(mapped(&map, choices, &row_of_answer, |_| 1.0, "answers")?)
        };
        Ok(Self {
            arms,
            answers,
            unit,
            inverse_scales: scales.iter().map(|scale| 1.0 / scale).collect(),
            unpivoted: basis.is_none().then(|| (Arc::clone(&features.arms), columns)),
            basis: basis.map_or_else(OnceLock::new, OnceLock::from),
            longest_arm,
            row_of_answer,
            answer_of_row,
            means_are_measurable,
            void_rivals,
            map,
            offsets,
        })
    }

    /// Each arm has a mean of its own, and is the answer of the same number. `arm_of_row` are the user's answers.
    pub fn independent(scales: &[f64], arm_of_row: Vec<usize>) -> Self {
        let (len, unit) = (scales.len(), scales.iter().copied().fold(0.0, f64::max));
        let (arms, entries) =
            (Arc::new(Rows::diagonal(Vector::filled(len, 1.0))), Vector::from_fn(len, |arm| scales[arm] / unit));
        let is_even = entries.iter().all(|&entry| entry == 1.0);
        let mut row_of_answer = vec![0; len];
        arm_of_row.iter().enumerate().rev().for_each(|(row, &arm)| row_of_answer[arm] = row);
        Self {
            answers: if is_even { Arc::clone(&arms) } else { Arc::new(Rows::diagonal(entries.clone())) },
            arms,
            unit,
            inverse_scales: scales.iter().map(|scale| 1.0 / scale).collect(),
            basis: OnceLock::from((0..len).collect::<Vec<_>>()),
            unpivoted: None,
            longest_arm: 1.0 / scales.iter().copied().fold(f64::MAX, f64::min),
            row_of_answer,
            answer_of_row: arm_of_row,
            means_are_measurable: true,
            void_rivals: None,
            map: Rows::diagonal(entries),
            offsets: None,
        }
    }

    /// Whether adding one number to every arm's mean keeps to the model, and adds the same to every answer's.
    pub fn has_free_level(&self) -> bool {
        let (ones, mut level) = (
            Vector::from_fn(self.arms.len(), |arm| self.inverse_scales[arm] * self.unit),
            Vector::zeros(self.dimension()),
        );
        self.arms.weighted_sum(&ones, &mut level);
        let (arms, answers) = (self.arms.projected(&level), self.answers.projected(&level));
        arms.iter().zip(ones.iter()).all(|(found, one)| (found / one - 1.0).abs() < 1e-7)
            && answers.iter().all(|rise| (rise - answers[0]).abs() < 1e-7)
    }

    /// Arms that form a well-conditioned basis.
    pub fn basis(&self) -> Result<&[usize]> {
        if let (None, Some((table, columns))) = (self.basis.get(), &self.unpivoted) {
            let pivots = Span::within(&scaled_rows(table, columns), RANK_TOLERANCE)?.pivots;
            self.basis.get_or_init(|| pivots);
        }
        Ok(self.basis.get().map_or(&[], Vec::as_slice))
    }

    /// d: the rank of the arms.
    #[inline(always)]
    pub fn dimension(&self) -> usize {
        self.arms.dimension()
    }

    pub fn row_of(&self, answer: usize) -> Row {
        Row(self.row_of_answer[answer])
    }

    /// The distinct answer of each of the user's rows.
    pub fn answers_by_row(&self) -> &[usize] {
        &self.answer_of_row
    }

    /// A parameter in the user's coordinates and units.
    pub fn user_parameter(&self, parameter: &Vector) -> Vec<f64> {
        let mut raw = Vector::zeros(self.map.dimension());
        self.write_user_parameter(parameter, &mut raw);
        raw.to_vec()
    }

    pub fn write_user_parameter(&self, parameter: &Vector, out: &mut Vector) {
        self.map.weighted_sum(parameter, out);
        self.offsets.iter().for_each(|offsets| offsets.restore(out));
        out.scale(self.unit);
    }

    /// The number of the user's coordinates.
    pub fn user_dimension(&self) -> usize {
        self.map.dimension()
    }
}

/// With many columns, pivoting is most of the set-up, so it is left out if the columns are plainly independent.
fn wide_whitening(table: &Table, columns: &[f64], boosts: &[f64]) -> Result<Option<Vec<Vector>>> {
    if table.columns < 128 {
        return Ok(None);
    }
    let mut vectors = scaled_rows(table, columns);
    vectors.iter_mut().zip(boosts).for_each(|(vector, &boost)| vector.scale(boost));
    Span::quick_whitening(&vectors)
}

/// A design whose trace is d and whose determinant is 1 is the identity. If rounding has spoiled that, it would
/// spoil the estimates too.
fn check_whitened(arms: Rows) -> Result<Rows> {
    let trace: f64 = (0..arms.len()).map(|arm| arms.row(arm)).map(|row| row.dot(&row)).sum();
    let log_determinant = Factor::of(&arms, &Vector::filled(arms.len(), 1.0), 0.0).log_determinant();
    require!(
        (trace - arms.dimension() as f64).abs() + log_determinant.abs() < 1e-4,
        "arms is too ill-conditioned for double precision; centre its columns, or drop a nearly collinear one"
    );
    Ok(arms)
}

fn scaled(row: &[f64], scales: &[f64]) -> Vector {
    Vector::from_fn(row.len(), |column| row[column] * scales[column])
}

fn scaled_rows(table: &Table, scales: &[f64]) -> Vec<Vector> {
    (0..table.len()).map(|row| scaled(table.row(row), scales)).collect()
}

/// One over each column's largest entry; the answers set the scale where the arms are all zero.
fn inverse_column_scales(arms: &Table, answers: &Table) -> Vec<f64> {
    let largest = |table: &Table| {
        let mut largest = vec![0.0_f64; table.columns];
        for row in table.values.chunks_exact(table.columns) {
            largest.iter_mut().zip(row).for_each(|(most, value)| *most = most.max(value.abs()));
        }
        largest
    };
    let of_answers = LazyCell::new(|| largest(answers));
    let scale = |(column, size): (usize, f64)| if size > 1e-150 { size } else { of_answers[column].max(1e-150) };
    largest(arms).into_iter().enumerate().map(|it| 1.0 / scale(it)).collect()
}

type Distinct = (Vec<usize>, Vec<usize>, Option<Arc<[u32]>>);

/// Merges duplicates, and pairs each answer with the rival whose direction is zero, if there is one.
fn distinct_answers(table: &Table, columns: &[f64], ratio: Option<f64>) -> Result<Distinct> {
    let twins = Twins::new(table, columns);
    let (mut row_of_answer, mut answer_of_row) = (Vec::new(), Vec::with_capacity(table.len()));
    let mut answer_of_twin = vec![None; table.len()];
    for row in 0..table.len() {
        answer_of_row.push(*answer_of_twin[twins.find(row, 1.0)?.unwrap_or(row)].get_or_insert_with(|| {
            row_of_answer.push(row);
            row_of_answer.len() - 1
        }));
    }
    let mut void_rivals: Vec<u32> = (0..row_of_answer.len() as u32).collect();
    if let Some(ratio) = ratio.filter(|&ratio| ratio != 1.0) {
        for (void, &row) in void_rivals.iter_mut().zip(&row_of_answer) {
            *void = twins.find(row, ratio)?.map_or(*void, |twin| answer_of_row[twin] as u32);
        }
    }
    let any = void_rivals.iter().enumerate().any(|(answer, &void)| void as usize != answer);
    Ok((row_of_answer, answer_of_row, any.then(|| void_rivals.into())))
}

/// Refuses a direction that the arms cannot measure. Returns whether the answers themselves are in the span.
fn check_span(span: &Span, features: &Features, columns: &[f64], ratio: Option<f64>) -> Result<bool> {
    let Some(table) = features.answers.as_deref().filter(|table| span.rank() < table.columns) else {
        return Ok(true);
    };
    let outside = |row: usize| -> Result<(Vector, f64)> {
        interrupt::spend(span.rank() * table.columns)?;
        let vector = scaled(table.row(row), columns);
        Ok((span.residual(&vector), vector.dot(&vector)))
    };
    // The answer nearest the span is the yardstick, so that the one named is the odd one out.
    let (mut nearest, mut least) = (0, f64::INFINITY);
    for row in 0..table.len() {
        let (residual, _) = outside(row)?;
        if residual.dot(&residual) < least {
            (nearest, least) = (row, residual.dot(&residual));
        }
    }
    let (shared, shared_size) = outside(nearest)?;
    for row in (0..table.len()).filter(|&row| table.row(row) != table.row(nearest)) {
        let (mut residual, size) = outside(row)?;
        if ratio.is_none() {
            residual.add_scaled(-1.0, &shared);
        }
        require!(
            Span::negligible(residual.dot(&residual), size + shared_size),
            "answer {} lies outside the span of the arms, so no measurement can compare it with the others",
            table.label(row)
        );
    }
    Ok(Span::negligible(least, shared_size))
}

fn mapped(map: &Rows, table: &Table, rows: &[usize], scale: impl Fn(usize) -> f64, name: &str) -> Result<Rows> {
    let mut raw = Vector::zeros(table.columns);
    let (mut largest, mut pause) = (0.0_f64, Ok(()));
    let result = Rows::from_fn(rows.len(), map.len(), |index, out| {
        if pause.is_ok() {
            pause = interrupt::spend(map.work());
            raw.copy_from_slice(table.row(rows[index]));
            map.project(&raw, out);
            out.scale(scale(index));
            largest = largest.max(out.dot(out).min(f64::MAX));
        }
    });
    pause?;
    require!(
        largest == 0.0 || (1e-60..1e60).contains(&largest),
        "{name} differ in size from the arms by a factor of {:.0e}; the limit is 1e30 either way",
        largest.sqrt()
    );
    Ok(result)
}
