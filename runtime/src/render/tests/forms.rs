use std::path::Path;

use super::{model, written};
use crate::Report;
use crate::render::Form;
use crate::report::Function;
use crate::report::example::{MS, on_gpu, report};

fn named(name: &str, label: &str) -> Report {
    report([(None, Function { label: Some(label.to_owned()), ..on_gpu(name, &[MS]) })])
}

#[test]
fn the_ending_picks_the_form() {
    let form = |name| Form::of(Path::new(name));
    assert_eq!(form("out/run.JSON"), Ok(Form::Json));
    assert_eq!(form("run.1.Trace.json"), Ok(Form::Trace));
    assert_eq!(form("trace.json"), Ok(Form::Trace));
    assert_eq!(form("backtrace.json"), Ok(Form::Json));
    assert!(form("json").is_err());
    assert_eq!(
        form("run.json/run.xml").unwrap_err().to_string(),
        "the file name must end in .json, .csv, .md, .txt, .html, .folded or .trace.json"
    );
}

#[test]
fn markdown() {
    insta::assert_snapshot!(written(&model(), Form::Markdown));
}

#[test]
fn csv() {
    insta::assert_snapshot!(written(&model(), Form::Csv));
}

#[test]
fn folded() {
    insta::assert_snapshot!(written(&model(), Form::Folded));
}

#[test]
fn folded_replays_do_not_widen_their_launcher() {
    let report = report([
        (None, on_gpu("run", &[10 * MS])),
        (Some(0), on_gpu("layer", &[MS; 9]).replayed()),
    ]);
    assert_eq!(
        written(&report, Form::Folded),
        "gpu time;run 10000000\ngpu time in graph replays;run;layer 9000000\n"
    );
}

#[test]
fn csv_cells_are_never_formulas() {
    let text = written(&named("=SUM(A1,\"x\")", " @cmd\r\n"), Form::Csv);
    let row = csv::Reader::from_reader(text.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!((&row[0], &row[1], &row[2]), ("'=SUM(A1,\"x\")", "' @cmd\\r\\n", "1"));
}

#[test]
fn markdown_names_stay_in_their_cell() {
    let text = written(&named("a|b`c", "<img>\n"), Form::Markdown);
    assert!(text.contains("\n| `` a\\|b`c [<img>\\n] `` | 1 |"), "{text}");
}

#[test]
fn folded_names_stay_in_their_frame() {
    let report = report([(None, on_gpu("fill<[f32; 4]>\nlayer 3", &[MS]))]);
    assert_eq!(written(&report, Form::Folded), "gpu time;fill<[f32, 4]>\\nlayer_3 1000000\n");
}

#[test]
fn html_names_stay_in_the_data() {
    let name = "</script><!--<script>/*script*/";
    let page = written(&named(name, "x"), Form::Html);
    let data = page.split_once("application/json\">").unwrap().1.split_once('<').unwrap().0;
    let data: serde_json::Value = serde_json::from_str(data).unwrap();
    assert_eq!(data["views"][0]["rows"][0]["title"], format!("{name} [x]"));
}

#[test]
fn json_keeps_every_character_and_figure() {
    let name: String = ('\0'..='\u{ff}').chain(['\u{2028}', '🦀']).collect();
    for report in [named(&name, &name), model()] {
        let read: crate::Report = serde_json::from_str(&written(&report, Form::Json)).unwrap();
        assert_eq!(read, report);
    }
}
