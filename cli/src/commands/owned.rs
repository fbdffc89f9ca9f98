//! `drift --owned`: what carries the stack's tags and is not in its state.

use backstay_engine::provider::ownership::{LOGICAL_ID_TAG, STACK_TAG, TOKEN_TAG};
use backstay_engine::session::Engine;
use backstay_engine::value::Diagnostic;
use backstay_journal::{Event, State, Tags, history, replay};
use backstay_providers::client::{self, Client};
use backstay_providers::discovery::{self, Found, Tagged};

use crate::app::Site;
use crate::backend::StackKey;
use crate::document::{Document, Outsider};
use crate::exit::{Exit, Outcome, Problem};

/// The report of `drift`, followed by the resources that the state does not know.
pub async fn after(
    drift: Outcome,
    engine: &Engine,
    site: &Site,
    key: &StackKey,
    state: &State,
) -> Result<Outcome, Problem> {
    let client = Client::new(&client::in_region(&site.config, &key.region));
    let Found { mut tagged, unread, .. } = discovery::tagged(&client, STACK_TAG, &key.name).await;
    tagged.retain(|each| !is_recorded(state, &each.tags));
    let tagged = still_there(engine, tagged).await;
    let retained = if tagged.is_empty() { Vec::new() } else { retained(site, key).await? };
    let (mut lines, mut owned) = (Vec::new(), Vec::new());
    for each in &tagged {
        let status = if retained.iter().any(|tags| same_resource(tags, &each.tags)) { "retained" } else { "untracked" };
        lines.push(format!("{status:<9}  {}", each.arn));
        owned.push(Outsider::Tagged {
            arn: each.arn.clone(),
            logical_id: each.tags.get(LOGICAL_ID_TAG).cloned(),
            status,
        });
    }
    for each in &unread {
        lines.push(format!("unknown    {}", each.what));
        owned.push(Outsider::Unread {
            what: each.what.clone(),
            status: "unknown",
            message: each.failure.message.clone(),
        });
    }
    let heading =
        if lines.is_empty() { "Nothing outside the state has the stack's tags." } else { "Outside the state:" };
    let mut outcome = Outcome::new(format!("{heading}\n{}", lines.join("\n")), Document::Owned { owned });
    if let Some(first) = unread.first() {
        let message = format!("who owns {} is unknown: {}", first.what, first.failure.message);
        outcome = outcome.but(Problem::new(Exit::Unsettled, Diagnostic::general(message)));
    }
    let all = drift.followed_by(outcome);
    Ok(if tagged.is_empty() { all } else { Outcome { exit: Exit::Differences, ..all } })
}

/// The tagging API lists a deleted resource for a while. One that cannot be read counts as there.
async fn still_there(engine: &Engine, mut tagged: Vec<Tagged>) -> Vec<Tagged> {
    let (arns, picks): (Vec<_>, Vec<_>) = tagged.iter().filter_map(|it| Some((it.arn.clone(), it.pick()?))).unzip();
    for (arn, is_gone) in arns.iter().zip(backstay_engine::command::export::are_gone(engine, &picks).await) {
        tagged.retain(|each| !is_gone || each.arn != *arn);
    }
    tagged
}

fn is_recorded(state: &State, live: &Tags) -> bool {
    let objects = state.objects.values().flat_map(|object| object.attempted.iter().chain([&object.settings]));
    let open = state.open.values().map(|dated| &dated.intent.settings);
    objects.chain(open).any(|settings| same_resource(&settings.tags, live))
}

/// The token tells the generations of one logical id apart.
fn same_resource(recorded: &Tags, live: &Tags) -> bool {
    [LOGICAL_ID_TAG, TOKEN_TAG].into_iter().all(|key| recorded.get(key) == live.get(key))
}

/// The tags of the resources that the journal shows were left in place.
async fn retained(site: &Site, key: &StackKey) -> Result<Vec<Tags>, Problem> {
    let (mut left, mut before) = (Vec::new(), State::default().objects);
    replay(&history::read_all(&*site.backend.store(key)).await?, |record, after| {
        // These drop the record of a resource that is gone. Any other event that drops one leaves it in place.
        if !matches!(record.event, Event::Done(_) | Event::Failed(_) | Event::Vanished { .. }) {
            let dropped = before.values().filter(|object| !after.objects.contains_key(&object.generation));
            left.extend(dropped.map(|object| object.settings.tags.clone()));
        }
        before.clone_from(&after.objects);
    })?;
    Ok(left)
}
