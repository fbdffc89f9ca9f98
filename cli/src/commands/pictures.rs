//! `graph` and `report`. They take no lock, and change nothing.

use std::io::IsTerminal;
use std::path::Path;
use std::rc::Rc;

use backstay_engine::template::Sources;
use backstay_engine::value::{Diagnostic, Span};
use backstay_journal::history::{self, Entry};
use serde_json::json;

use super::prepare::load;
use crate::app::App;
use crate::args::{GraphArgs, GraphFormat, ReportArgs};
use crate::exit::{Outcome, Problem};
use crate::input::Found;
use crate::input::local::LocalFiles;
use crate::pictures::graph::{Graph, dot, mermaid};
use crate::pictures::report::{self, Story};

const USUAL_FILE: &str = "backstay-report.html";

pub async fn graph(app: &App, args: &GraphArgs) -> Result<Outcome, Problem> {
    let is_named = args.source.location().is_some() || args.source.app.is_some();
    let has_template = || is_named || app.settings.template.is_some() || Found::at(".".as_ref()).is_ok();
    let graph = if !args.deployed && has_template() {
        written(app, args).await?
    } else {
        let (site, key) = app.stack().await?;
        Graph::deployed(&site.state(&key).await?)
    };
    let text = match args.format {
        GraphFormat::Mermaid => mermaid::write(&graph),
        GraphFormat::Dot => dot::write(&graph),
    };
    if args.format == GraphFormat::Mermaid && mermaid::is_too_large(&graph, &text) {
        let warning = Diagnostic::warning(&Span::default(), "this graph is larger than Mermaid draws by default");
        app.terminal.diagnose(&warning.with_hint("pass --format dot, or raise Mermaid's maxEdges and maxTextSize"));
    }
    let json = json!({"resources": graph.json(), "graph": text});
    Ok(Outcome::done(text, json))
}

async fn written(app: &App, args: &GraphArgs) -> Result<Graph, Problem> {
    let (inputs, mut graph) = (load(app, &args.source, None).await?, Graph::default());
    for input in &inputs {
        let files: Rc<dyn Sources> = Rc::new(LocalFiles::of(input, &args.paths.allowed)?);
        let sources = input.cdk.as_ref().map_or(files.clone(), |cdk| cdk.with_nested(files));
        let outline = input.template.clone().with_sources(sources).outline().await?;
        outline.warnings.iter().for_each(|warning| app.terminal.diagnose(warning));
        graph.add(outline.parts, input.cdk.as_ref(), inputs.len() > 1);
    }
    Ok(graph)
}

pub async fn report(app: &App, args: &ReportArgs) -> Result<Outcome, Problem> {
    let (site, key) = app.stack().await?;
    let (last, store) = (site.state(&key).await?.committed.number, site.backend.store(&key));
    let since = if args.back.is_some() { 0 } else { args.revision.unwrap_or(last) };
    let segments = history::read_since(&*store, since).await?;
    let runs = history::entries(&segments)?;
    let place = choose(&runs, args)?;
    let run = &runs[place];
    let records = run.sequence..runs.get(place + 1).map_or(u64::MAX, |next| next.sequence);
    let page = report::page(&key, &Story::read(&segments, run, &records)?);

    let mut json = json!({"stack": key.name, "revision": run.revision, "outcome": run.ending});
    let usual = std::io::stdout().is_terminal().then_some(Path::new(USUAL_FILE));
    let Some(file) = args.out.as_deref().or(usual).filter(|file| *file != Path::new("-")) else {
        json["html"] = page.as_str().into();
        return Ok(Outcome::done(page, json));
    };
    let unwritable = |error| Problem::refused(format!("cannot write {}: {error}", file.display()), "check --out");
    std::fs::write(file, page).map_err(unwritable)?;
    app.terminal.say(&app.terminal.plain(&format!("Wrote {}.", file.display())));
    json["file"] = file.display().to_string().into();
    Ok(Outcome::done("", json))
}

fn choose(runs: &[Entry], args: &ReportArgs) -> Result<usize, Problem> {
    let (place, which) = match (args.revision, args.back.unwrap_or(0)) {
        (Some(number), _) => {
            (runs.iter().position(|run| run.revision == Some(number)), format!(" that made revision {number}"))
        }
        (None, 0) => (runs.len().checked_sub(1), String::new()),
        (None, back) => ((0..runs.len()).nth_back(back), format!(" {back} before the last")),
    };
    place.ok_or_else(|| Problem::refused(format!("the journal has no run{which}"), "`backstay history` lists the runs"))
}
