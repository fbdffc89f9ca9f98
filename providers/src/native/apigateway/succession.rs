//! Which deployment a stage goes back to when the one that it serves is deleted, for both kinds of API.
//!
//! Deployments of several stacks may take one stage in turn, and the service does not record which. So each notes the
//! one that it took the stage from. If it is deleted before that one, it leaves the note on the stage as a tag. Where
//! one stack deploys to a stage, the older always goes first, and there is no tag.

use crate::native::kit::*;

/// The deployment that the stage served before.
const PREDECESSOR: &str = "PreviousDeploymentId";
/// The stage that this is true of. A deployment that was imported, or found again after a lost reply, has no notes.
const TAKEN_STAGE: &str = "TakenStageName";
pub const NOTES: &[&str] = &[PREDECESSOR, TAKEN_STAGE];

/// Followed by the id of a deployment that the stage may go back to.
const WAITING: &str = "backstay:deployment:";

/// The id of a deployment, or of the one that a stage serves.
fn id(live: &Value) -> &Value {
    any_case(live, "DeploymentId").or(&live["id"])
}

fn created(live: &Value) -> Option<jiff::Timestamp> {
    any_case(live, "CreatedDate").text().parse().ok()
}

fn latest<'a>(deployments: impl Iterator<Item = &'a Value>) -> Option<&'a Value> {
    deployments.max_by_key(|deployment| created(deployment))
}

fn tag(deployment: &Value) -> (String, String) {
    (format!("{WAITING}{}", id(deployment).text()), String::new())
}

/// The stage that a deployment with these properties names.
pub fn named(kit: &Kit, stage: &'static Resource, properties: &Value) -> Option<Site> {
    let is_named = !properties["StageName"].is_blank();
    is_named.then(|| Site::new(&kit.with_spec(&stage.spec), stage, properties, &Value::Null))
}

/// Creates a deployment, and notes what it takes `stage` from.
pub async fn create(site: &Site, stage: Option<Site>, new: &Value) -> Result<Value> {
    let Some(stage) = stage else { return site.create(new).await };
    let before = found(stage.get().await)?.unwrap_or_default();
    Ok(merged(&site.create(new).await?, &json!({PREDECESSOR: id(&before), TAKEN_STAGE: new["StageName"]})))
}

/// Before an update takes over a stage, which the deployment's notes do not speak of.
pub async fn keep_in_line(site: &Site, stage: &Site, live: &Value) -> Result<()> {
    let is_another = !id(live).is_blank() && *id(live) != site.address["DeploymentId"];
    retag(stage, &Tags::new(), &is_another.then(|| tag(live)).into_iter().collect()).await
}

async fn retag(stage: &Site, old: &Tags, new: &Tags) -> Result<()> {
    stage.kit.retag(stage.tag_target(), &Change { old: json!({"Tags": old}), new: json!({"Tags": new}) }).await
}

/// A deployment that is leaving a stage.
pub struct Succession<'a> {
    site: &'a Site,
    stage: &'a Site,
    /// What describes the stage.
    pub live: Value,
    waiting: Tags,
    deployments: Vec<Value>,
}

impl<'a> Succession<'a> {
    /// `None` if the stage is gone.
    pub async fn read(site: &'a Site, stage: &'a Site) -> Result<Option<Self>> {
        let listing = site.kit.list("GetDeployments", site.address.without(&["DeploymentId"]));
        let read = futures::try_join!(stage.get(), stage.kit.tags(stage.tag_target()), listing);
        let Some((live, mut waiting, listing)) = found(read)? else { return Ok(None) };
        waiting.retain(|key, _| key.starts_with(WAITING));
        Ok(Some(Self { site, stage, live, waiting, deployments: any_case(&listing, "Items").items().to_vec() }))
    }

    /// Has `point` move the stage to the next in line, if it serves the deployment. False if there is no next.
    pub async fn leave(&self, point: impl AsyncFnOnce(Value) -> Result<()>) -> Result<bool> {
        let predecessor = self.predecessor().await?;
        let tagged = self.others().filter(|other| self.waiting.contains_key(&tag(other).0));
        let line: Vec<&Value> = tagged.chain(predecessor).collect();
        let mut served = id(&self.live);
        if served == self.own_id() {
            let Some(next) = predecessor.or_else(|| latest(line.iter().copied())) else { return Ok(false) };
            served = id(next);
            point(served.clone()).await?;
        }
        let waiting = line.into_iter().filter(|other| id(other) != served).map(tag).collect();
        retag(self.stage, &self.waiting, &waiting).await?;
        Ok(true)
    }

    fn own_id(&self) -> &Value {
        &self.site.address["DeploymentId"]
    }

    fn others(&self) -> impl Iterator<Item = &Value> {
        self.deployments.iter().filter(|other| id(other) != self.own_id())
    }

    async fn predecessor(&self) -> Result<Option<&Value>> {
        let noted = self.others().find(|other| *id(other) == self.site.notes[PREDECESSOR]);
        match &self.site.notes[TAKEN_STAGE] {
            Value::Null if noted.is_none() => self.likely_predecessor().await,
            name => Ok(noted.filter(|_| name.is_null() || *name == self.stage.address["StageName"])),
        }
    }

    /// If the stage was there before the deployment: the last deployment before it that no stage serves.
    async fn likely_predecessor(&self) -> Result<Option<&Value>> {
        let own = self.deployments.iter().find(|each| id(each) == self.own_id()).and_then(created);
        let was_there = !self.site.notes[PREDECESSOR].is_null() || created(&self.live) < own;
        let earlier: Vec<&Value> = self.others().filter(|other| was_there && created(other) <= own).collect();
        if earlier.is_empty() {
            return Ok(None);
        }
        let stages = self.site.kit.list("GetStages", self.site.address.without(&["DeploymentId"])).await?;
        let stages = stages["item"].or(&stages["Items"]).items();
        Ok(latest(earlier.into_iter().filter(|other| stages.iter().all(|stage| id(stage) != id(other)))))
    }
}
