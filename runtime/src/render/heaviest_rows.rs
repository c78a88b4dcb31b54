//! Folds a long table to what fits on a screen.

use super::table::{Kind, Row, Table};
use super::tree::CallTree;

const ROWS_KEPT: usize = 40;
/// Leaving out just a few rows would gain nothing.
const LONGEST_UNFOLDED: usize = 50;

/// Keeps the heaviest rows, each with its callers. Returns how many were left out.
pub(super) fn fold(table: &mut Table, tree: &CallTree<'_>) -> usize {
    let rows = &mut table.rows;
    if rows.len() <= LONGEST_UNFOLDED {
        return 0;
    }
    let (parents, mut is_kept, mut room) = (parents(rows), vec![false; rows.len()], ROWS_KEPT);
    let weights: Vec<f64> = rows.iter().map(|row| weight(row, tree)).collect();
    let mut ranking: Vec<usize> = (0..rows.len()).collect();
    ranking.sort_by(|&a, &b| {
        weights[b].total_cmp(&weights[a]).then(rows[a].depth.cmp(&rows[b].depth))
    });
    for row in ranking {
        let chain = std::iter::successors(Some(row), |&row| parents[row]);
        let missing: Vec<usize> = chain.take_while(|&row| !is_kept[row]).take(room + 1).collect();
        if let Some(left) = room.checked_sub(missing.len()) {
            room = left;
            for row in missing {
                is_kept[row] = true;
            }
        }
    }
    let mut verdicts = is_kept.iter();
    rows.retain(|_| verdicts.next() == Some(&true));
    is_kept.len() - rows.len()
}

/// The index of the row that each is listed under.
fn parents(rows: &[Row]) -> Vec<Option<usize>> {
    let mut open = Vec::new();
    let parents = rows.iter().enumerate().map(|(index, row)| {
        open.truncate(row.depth);
        let parent = open.last().copied();
        open.push(index);
        parent
    });
    parents.collect()
}

/// Its total, or that of what it calls if it has none.
fn weight(row: &Row, tree: &CallTree<'_>) -> f64 {
    let total = row.total().unwrap_or(0.0);
    match row.kind {
        Kind::Function(node) => total.max(tree.weights[node].0 as f64),
        Kind::SelfTime | Kind::Kernel => total,
    }
}
