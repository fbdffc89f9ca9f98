//! When each step ran. Bars are SVG, since the page's policy allows no `style` attribute.

use jiff::Timestamp;

use super::html::{Html, html};
use super::story::{Phase, Step, Story};
use super::{MOST_SHOWN, fate, length, link, operation};
use crate::timings::between;

/// In percent of a phase, so that an instant can be seen too.
const NARROWEST: f64 = 0.5;

/// Each phase has a scale of its own: days may pass before a commit or a rollback.
pub fn chart(story: &Story) -> Html {
    if story.phases.is_empty() {
        return Html::default();
    }
    let phase = |phase: &Phase| {
        let steps = || phase.steps.clone().map(|number| (number, &story.steps[number]));
        let row = |(number, step): (usize, &Step)| {
            html!(
                "<li><span>{} <span class='dim'>{}</span>{}</span><svg aria-hidden='true'>{}</svg><span>{}</span></li>\n",
                link(number, step),
                operation(step),
                super::changes::badge(step),
                bar(phase, step, "20%", "60%"),
                length(step.bar.started, step.bar.ended),
            )
        };
        let (count, took) = (phase.steps.len(), length(phase.began, phase.ended));
        let mut rows = html!("<ol class='chart'>\n{}</ol>", steps().map(row).collect::<Html>());
        if count > MOST_SHOWN {
            let overview = overview(phase, &story.steps[phase.steps.clone()]);
            rows = html!("{}<details><summary>All {} steps</summary>{}</details>", overview, count, rows);
        }
        let (start, plural) = (length(story.run.began, phase.began), (count > 1).then_some("s"));
        html!(
            "<h3>{} <span class='dim'>{} step{} in {}, from +{}</span></h3>\n{}\n",
            phase.name,
            count,
            plural,
            took,
            start,
            rows
        )
    };
    html!(
        "<p class='legend'><span class='critical'>critical path</span> <span class='done'>other steps</span> \
         <span class='failed'>failed</span> <span class='unknown'>outcome unknown</span></p>\n{}",
        story.phases.iter().map(phase).collect::<Html>()
    )
}

/// All of a large phase in one picture. What matters most is drawn last, and thicker.
fn overview(phase: &Phase, steps: &[Step]) -> Html {
    let mut placed: Vec<_> = (0..).zip(steps).collect();
    placed.sort_by_key(|(_, step)| tone(step) != "done");
    let each = 98.0 / placed.iter().map(|(row, _)| f64::from(*row + 1)).fold(1.0, f64::max);
    let line = |&(row, step): &(u32, &Step)| {
        let height = if tone(step) == "done" { each } else { each.max(2.0) };
        bar(phase, step, &format!("{:.2}%", f64::from(row) * each), &format!("{height:.2}%"))
    };
    let lines: Html = placed.iter().map(line).collect();
    html!("<svg class='overview' role='img' aria-label='The steps of this phase over time'>{}</svg>", lines)
}

fn bar(phase: &Phase, step: &Step, top: &str, height: &str) -> Html {
    let whole = between(phase.began, phase.ended).as_secs_f64().max(1e-9);
    let percent = |at: Timestamp| between(phase.began, at).as_secs_f64() / whole * 100.0;
    let left = percent(step.bar.started).min(100.0 - NARROWEST);
    let width = (percent(step.bar.ended) - left).max(NARROWEST);
    html!(
        "<rect class='{}' x='{}' width='{}' y='{}' height='{}'><title>{}</title></rect>",
        tone(step),
        format!("{left:.2}%"),
        format!("{width:.2}%"),
        top,
        height,
        step.bar.logical_id,
    )
}

fn tone(step: &Step) -> &'static str {
    match fate(step.bar.result) {
        "done" if step.is_critical => "critical",
        other => other,
    }
}

pub fn critical_path(story: &Story) -> Html {
    let row = |(phase, number): (&Phase, usize)| {
        let step = story.steps.get(number).filter(|step| step.is_critical)?;
        Some(html!(
            "<tr><td>{} <span class='dim'>{}</span><td>{}<td class='time'>+{}<td class='time'>{}\n",
            link(number, step),
            operation(step),
            phase.name,
            length(story.run.began, step.bar.started),
            length(step.bar.started, step.bar.ended),
        ))
    };
    let steps = story.phases.iter().flat_map(|phase| phase.steps.clone().map(move |number| (phase, number)));
    let rows: Html = steps.filter_map(row).collect();
    if rows.is_empty() {
        return rows;
    }
    html!(
        "<p class='dim'>The chain of steps that each phase had to wait for.</p>\n\
         <table><tr><th>Step<th>Phase<th class='time'>Start<th class='time'>Took\n{}</table>",
        rows
    )
}
