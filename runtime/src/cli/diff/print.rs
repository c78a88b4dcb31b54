//! A comparison for a terminal or a pull request.

use super::verdict::Verdict;
use super::{Change, Comparison};
use crate::render::text::{self, COLUMNS};
use crate::render::{markdown, units};

const HEADINGS: [&str; 6] = ["function", "clock", "old p50", "new p50", "change", "verdict"];
const LONGEST_TITLE: usize = 200;
/// What the other columns leave.
const NAME_COLUMNS: usize = 39;

impl Change {
    /// One for each heading.
    fn cells(&self) -> [String; 6] {
        let none = || "-".to_owned();
        let [old, new] = self.medians.map(|median| median.map_or_else(none, units::time));
        let rise = self.rise().map_or_else(none, |rise| match rise {
            ..9.0 => format!("{:+.1}%", rise * 100.0),
            ..999.0 => format!("{:.0}x", rise + 1.0),
            _ => ">1000x".to_owned(),
        });
        [
            self.title.clone(),
            self.clock.name().to_owned(),
            old,
            new,
            rise,
            self.verdict.text().to_owned(),
        ]
    }
}

impl Comparison {
    pub(in crate::cli) fn text(&self) -> String {
        let widths = self.changes.iter().map(|change| text::width(&change.title));
        let name_width =
            widths.filter(|&width| width <= NAME_COLUMNS).fold(HEADINGS[0].len(), usize::max);
        let mut lines = Vec::new();
        if !self.changes.is_empty() {
            let rows = [HEADINGS.map(str::to_owned)]
                .into_iter()
                .chain(self.changes.iter().map(Change::cells));
            for [mut title, clock, old, new, rise, verdict] in rows {
                if text::width(&title) > name_width {
                    lines.extend(text::wrap(
                        &text::clip(&std::mem::take(&mut title), LONGEST_TITLE),
                        COLUMNS,
                    ));
                }
                let padding = " ".repeat(name_width - text::width(&title));
                lines.push(format!(
                    "{title}{padding}  {clock:<5} {old:>8} {new:>9} {rise:>8}  {verdict}"
                ));
            }
            lines.push(String::new());
        }
        lines.extend(self.remarks().iter().flat_map(|remark| text::wrap(remark, COLUMNS)));
        lines.join("\n") + "\n"
    }

    pub(in crate::cli) fn markdown(&self) -> String {
        let mut page = String::new();
        if !self.changes.is_empty() {
            page += &markdown::header(&HEADINGS);
            for change in &self.changes {
                let mut cells = change.cells();
                cells[0] = markdown::code(&change.title);
                if matches!(change.verdict, Verdict::Slower | Verdict::Faster) {
                    cells[5] = format!("**{}**", change.verdict.text());
                }
                page += &markdown::line(&cells);
            }
            page.push('\n');
        }
        page.extend(self.remarks().iter().map(|remark| format!("- {}\n", markdown::prose(remark))));
        page
    }

    fn remarks(&self) -> Vec<String> {
        let listed = |what: &str, titles: Vec<&String>| {
            let titles = titles.into_iter().map(|title| text::clip(title, LONGEST_TITLE));
            (titles.len() > 0).then(|| format!("{what}: {}", text::list(titles, usize::MAX)))
        };
        let tally = ["slower", "faster", "same", "unclear"].map(|word| {
            let changes =
                self.changes.iter().filter(|change| change.verdict.text().starts_with(word));
            format!("{} {word}", units::count(changes.count() as u64))
        });
        let mut remarks = vec![tally.join(", ")];
        for change in &self.changes {
            let title = text::clip(&change.title, LONGEST_TITLE);
            remarks.extend(change.counts.iter().map(|&(quantity, counts)| {
                let [old, new] = counts.map(|count| units::quantity(quantity, count));
                format!("{title}: {new}, from {old}")
            }));
        }
        remarks.extend(listed("added", self.added.iter().collect()));
        remarks.extend(listed("removed", self.removed.iter().collect()));
        remarks.extend(self.warning.iter().map(|warning| format!("warning: {warning}")));
        if let Some(limit) = self.fail_above.filter(|_| self.compared_any()) {
            let by =
                format!("{} time up by more than {}%", self.clock.name(), (limit * 100.0) as f32);
            let failed = listed(
                &format!("regression, {by}"),
                self.regressions().map(|change| &change.title).collect(),
            );
            remarks.push(
                failed
                    .unwrap_or_else(|| format!("no regression: no function clearly has its {by}")),
            );
        }
        remarks
    }
}
