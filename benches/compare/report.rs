//! Presents the comparisons as a table or as JSON.

use crate::measure::{Costs, FIGURES};
use serde_json::{Map, Value, json};

/// The width of a column of figures.
const CELL: usize = 10;

pub struct Comparison {
    pub name: String,
    pub ours: Costs,
    pub peer: Option<Costs>,
}

/// A program's path and what went wrong with it.
pub type Failure = (String, String);

pub fn table(comparisons: &[Comparison], failures: &[Failure]) -> String {
    let mut lines = Vec::new();
    if let Some(mean) = geometric_mean(comparisons) {
        let rows = || comparisons.iter().chain([&mean]);
        let width = rows().map(|row| row.name.chars().count()).max().unwrap_or(0);
        let line = |name: &str, cell: &dyn Fn(usize) -> String| {
            (0..FIGURES.len()).fold(format!("{name:width$}"), |line, i| line + " |" + &cell(i))
        };
        let sides = mean.sides();
        let group = CELL * sides.len();
        lines.push(line("", &|i| {
            format!("{:>group$}", format!("{} {}", FIGURES[i].0, FIGURES[i].1))
        }));
        lines.push(line("", &|_| sides.iter().map(|(side, _)| format!("{side:>CELL$}")).collect()));
        lines.extend(rows().map(|row| {
            line(&row.name, &|i| row.sides().iter().map(|(_, costs)| cell(costs.0[i])).collect())
        }));
        if mean.peer.is_some() {
            lines.push("A ratio is ours / peer: below 1, Lagotto costs less.".to_owned());
        }
    }
    lines.extend(failures.iter().map(|(program, _)| format!("FAILED {program}")));
    lines.join("\n")
}

pub fn json(comparisons: &[Comparison], failures: &[Failure]) -> String {
    let failures = failures.iter().map(|(name, error)| json!({ "name": name, "error": error }));
    let report = json!({
        "programs": comparisons.iter().map(Comparison::to_json).collect::<Value>(),
        "geometric_mean": geometric_mean(comparisons).map(|mean| mean.to_json()),
        "failures": failures.collect::<Value>(),
    });
    format!("{report:#}")
}

impl Comparison {
    fn sides(&self) -> Vec<(&'static str, Costs)> {
        let Some(peer) = self.peer else { return vec![("ours", self.ours)] };
        let ratio =
            std::array::from_fn(|i| Some(self.ours.0[i]? / peer.0[i].filter(|&p| p > 0.0)?));
        vec![("ours", self.ours), ("peer", peer), ("ratio", Costs(ratio))]
    }

    fn to_json(&self) -> Value {
        let mut row = json!({ "name": self.name });
        for (side, costs) in self.sides() {
            let figures = FIGURES.iter().zip(costs.0).map(|(&(figure, unit), value)| match side {
                "ratio" => (figure.to_owned(), json!(value)),
                _ => (format!("{figure}_{}", unit.to_lowercase()), json!(value)),
            });
            row[side] = figures.collect::<Map<_, _>>().into();
        }
        row
    }
}

/// Each figure's mean covers the same programs on both sides, so the ratio of the means is also
/// the mean of the ratios.
fn geometric_mean(comparisons: &[Comparison]) -> Option<Comparison> {
    let mean = |side: fn(&Comparison) -> Costs| {
        let comparable = comparisons.iter().map(|row| {
            let counts = |i: usize| row.sides().iter().all(|(_, costs)| costs.0[i] > Some(0.0));
            Costs(std::array::from_fn(|i| side(row).0[i].filter(|_| counts(i))))
        });
        Costs::combine(&comparable.collect::<Vec<_>>(), |values| {
            (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
        })
    };
    Some(Comparison {
        name: "geometric mean".to_owned(),
        ours: mean(|row| row.ours),
        peer: comparisons.first()?.peer.map(|_| mean(|row| row.peer.unwrap_or_default())),
    })
}

fn cell(value: Option<f64>) -> String {
    match value {
        None => format!("{:>CELL$}", "-"),
        Some(value) if value < 10.0 => format!("{value:>CELL$.3}"),
        Some(value) => format!("{value:>CELL$.1}"),
    }
}
