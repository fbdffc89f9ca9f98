//! `AWS::DynamoDB::GlobalTable`: a [`Table`] in the stack's region, its [`replicas`] elsewhere, and their [`scaling`].

mod regional;
mod replicas;
mod scaling;

use std::time::Duration;

use backstay_engine::provider::Settings;
use backstay_engine::value::is_own_tag;

use self::regional::{own_part, regions, replica, shared_part, table_in};
use super::{TABLE, Table, describe, refusals};
use crate::native::kit::*;

/// Tables that span accounts, and witnesses, are left to Cloud Control.
pub const GLOBAL_TABLE: Spec = Spec {
    by_hand: &[
        "AttributeDefinitions",
        "BillingMode",
        "GlobalSecondaryIndexes.IndexName",
        "GlobalSecondaryIndexes.KeySchema",
        "GlobalSecondaryIndexes.Projection",
        "GlobalSecondaryIndexes.WarmThroughput",
        "GlobalSecondaryIndexes.WriteOnDemandThroughputSettings",
        "GlobalSecondaryIndexes.WriteProvisionedThroughputSettings",
        "KeySchema",
        "LocalSecondaryIndexes",
        "MultiRegionConsistency",
        "Replicas.ContributorInsightsSpecification",
        "Replicas.DeletionProtectionEnabled",
        "Replicas.GlobalSecondaryIndexes",
        "Replicas.KinesisStreamSpecification",
        "Replicas.PointInTimeRecoverySpecification",
        "Replicas.ReadOnDemandThroughputSettings",
        "Replicas.ReadProvisionedThroughputSettings",
        "Replicas.Region",
        "Replicas.ReplicaStreamSpecification",
        "Replicas.ResourcePolicy",
        "Replicas.SSESpecification",
        "Replicas.TableClass",
        "Replicas.Tags",
        "SSESpecification",
        "StreamSpecification",
        "TableName",
        "TimeToLiveSpecification",
        "VectorIndexes",
        "WarmThroughput",
        "WriteOnDemandThroughputSettings",
        "WriteProvisionedThroughputSettings",
    ],
    ..Spec::of("dynamodb")
};

fn properties(value: Value) -> Properties {
    if let Value::Object(properties) = value { properties } else { Properties::new() }
}

/// The plain table in one region. The type has no tags of its own, so those of the stack do not reach it.
fn settings_in(region: &str, settings: &Settings, live: &Value) -> Settings {
    let mut tags = settings.tags.clone();
    tags.retain(|key, _| is_own_tag(key));
    Settings { properties: properties(table_in(region, &json!(settings.properties), live)), tags }
}

fn global_table(live: &Value) -> Physical {
    let mut table = super::table(live);
    table.attributes.insert("TableId".to_owned(), live["TableId"].clone());
    table
}

pub struct GlobalTable {
    kit: Kit,
    home: Table,
}

impl GlobalTable {
    pub fn new(kit: Kit) -> Self {
        Self { home: Table(kit.with_spec(&TABLE)), kit }
    }

    fn region(&self) -> &str {
        &self.kit.environment().region
    }

    fn elsewhere<'a>(&'a self, properties: &'a Value) -> impl Iterator<Item = &'a str> {
        regions(properties).filter(|region| *region != self.region())
    }

    fn check(&self, settings: &Settings) -> Result<()> {
        let (stated, region) = (json!(settings.properties), self.region());
        let unmapped = self.unmapped(&settings.properties);
        let lacks = |needed: &str, own: &str| {
            stated[needed].is_null() && stated["Replicas"].items().iter().any(|replica| !replica[own].is_blank())
        };
        let stray = stated["Replicas"].items().iter().flat_map(|replica| replica["GlobalSecondaryIndexes"].items());
        let stray = stray.map(|own| &own["IndexName"]).find(|name| regional::index(&stated, name).is_null());
        Err(Failure::other(if !unmapped.is_empty() {
            format!("the native provider of a global table cannot set {}", unmapped.join(", "))
        } else if replica(&stated, region).is_null() {
            format!("Replicas must include {region}, the region of the stack")
        } else if let Some(name) = stray {
            format!("a replica has settings for the index {name}, which GlobalSecondaryIndexes lacks")
        } else if lacks("StreamSpecification", "ReplicaStreamSpecification") {
            "a replica's ReplicaStreamSpecification needs the table's StreamSpecification".to_owned()
        } else if lacks("SSESpecification", "SSESpecification") {
            "a replica's SSESpecification needs the table's SSESpecification".to_owned()
        } else {
            return Ok(());
        }))
    }

    /// Everything beyond the plain table at home. A provisioned table must scale its writes before it can spread.
    async fn spread(&self, name: &str, previous: &Settings, desired: &Settings) -> Result<Physical> {
        let (kit, change) = (&self.home.0, Change { old: json!(previous.properties), new: json!(desired.properties) });
        scaling::start(kit, name, &change).await?;
        for region in self.elsewhere(&change.new).filter(|_| previous != desired) {
            let there = kit.in_region(region);
            let live = found(describe(&there, name).await)?.unwrap_or_default();
            let [previous, desired] = [previous, desired].map(|side| settings_in(region, side, &live));
            let mut own =
                kit.change(&Update { physical: super::table(&live), previous, desired, token: String::new() });
            if replica(&change.old, region).is_null() {
                own.old = json!({});
            }
            replicas::put(kit, name, region, own).await?;
            scaling::start(&there, name, &change).await?;
        }
        Ok(global_table(&describe(kit, name).await?))
    }

    /// Stops the scaling and removes the replicas that the change has no more.
    async fn shrink(&self, name: &str, change: &Change) -> Result<()> {
        for region in self.elsewhere(&change.old) {
            let there = self.kit.in_region(region);
            if replica(&change.new, region).is_null() {
                let was_replica = found(replicas::remove(&self.home.0, name, region).await)? == Some(true);
                let namesake = if was_replica { None } else { found(describe(&there, name).await)? };
                // Someone else's table took the name there first, and the scaling under that name is theirs.
                if namesake.is_some_and(|table| table["TableStatus"] != "DELETING") {
                    continue;
                }
            }
            scaling::stop(&there, name, change).await?;
        }
        scaling::stop(&self.kit, name, change).await
    }

    /// The shared properties as one region has them, and its item of `Replicas`.
    async fn read_in(&self, region: &str, request: &Read) -> Result<Option<(Value, Value)>> {
        let (table, template) = (Table(self.home.0.in_region(region)), json!(request.properties));
        let plain = Read {
            physical: request.physical.clone(),
            properties: properties(table_in(region, &template, &Value::Null)),
        };
        let Some(observed) = table.read(&plain).await? else { return Ok(None) };
        let mut live = json!(observed.properties);
        let mut tags = tags::parse(&live.pull("Tags"));
        tags.retain(|key, _| !is_own_tag(key));
        if !tags.is_empty() {
            live.set("Tags", tags::list(&tags));
        }
        let (mut shared, mut own) = (shared_part(&live), own_part(&live, replica(&template, region)));
        own.set("Region", region);
        scaling::read(&table.0, request.physical.identifier.part(0), &template, &mut shared, &mut own).await?;
        Ok(Some((shared, own)))
    }
}

#[async_trait]
impl Provider for GlobalTable {
    fn recovery(&self) -> Recovery {
        Recovery::Tags
    }

    fn naming(&self, properties: &Properties) -> Option<Naming> {
        self.home.naming(properties)
    }

    fn claims(&self, properties: &Properties) -> Vec<Claim> {
        self.home.claims(properties)
    }

    /// Strong consistency needs all its replicas in one call.
    fn unmapped(&self, properties: &Properties) -> Vec<String> {
        let consistency = property(properties, "MultiRegionConsistency");
        let strong = (!consistency.is_null() && consistency != "EVENTUAL").then(|| "MultiRegionConsistency".to_owned());
        self.kit.unmapped(properties).into_iter().chain(strong).collect()
    }

    fn replacing(&self, previous: &Properties, desired: &Properties) -> Vec<String> {
        self.home.replacing(previous, desired)
    }

    fn changes_attribute(&self, attribute: &str, previous: &Properties, desired: &Properties) -> bool {
        self.home.changes_attribute(attribute, previous, desired)
    }

    fn deadline(&self) -> Duration {
        self.home.deadline()
    }

    async fn create(&self, request: &Create) -> Result<Physical> {
        self.check(&request.settings)?;
        let settings = settings_in(self.region(), &request.settings, &Value::Null);
        let table = self.home.create(&Create { settings, token: request.token.clone() }).await?;
        let spread = self.spread(table.identifier.part(0), &Settings::default(), &request.settings).await;
        spread.map_err(|failure| failure.with_remnant(table))
    }

    async fn find(&self, request: &Create) -> Result<Vec<Candidate>> {
        self.home.find(request).await
    }

    async fn read(&self, request: &Read) -> Result<Option<Observed>> {
        let Some(live) = found(describe(&self.kit, request.physical.identifier.part(0)).await)? else {
            return Ok(None);
        };
        let template = json!(request.properties);
        let others = live["Replicas"].items().iter().map(|replica| replica["RegionName"].text());
        let mut present: Vec<&str> = others.filter(|region| *region != self.region()).chain([self.region()]).collect();
        present.sort_by_key(|region| regions(&template).position(|stated| stated == *region).unwrap_or(usize::MAX));
        let parts = all(present.iter().map(|region| self.read_in(region, request))).await?;
        let home = parts.iter().flatten().find(|(_, own)| own["Region"] == self.region());
        let Some((mut spelt, _)) = home.cloned() else { return Ok(None) };
        spelt.set("Replicas", parts.into_iter().flatten().map(|(_, own)| own).collect::<Value>());
        spelt.set("MultiRegionConsistency", live["MultiRegionConsistency"].clone());
        let defaults = json!({"MultiRegionConsistency": "EVENTUAL"});
        Ok(Some(Kit::observed(global_table(&live), spelt, &request.properties, &defaults)))
    }

    async fn update(&self, request: &Update) -> Result<Physical> {
        self.check(&request.desired)?;
        let name = request.physical.identifier.part(0);
        let change = self.kit.change(request);
        // A replica that is removed takes long to come back, so the refusals go first.
        refusals::check_indexes(&describe(&self.kit, name).await?, &change)?;
        for region in regions(&change.new) {
            let [old, new] = [&change.old, &change.new].map(|side| table_in(region, side, &Value::Null));
            // A provisioned replica may leave its capacity to be inherited.
            if region == self.region() || new["BillingMode"] == "PAY_PER_REQUEST" {
                refusals::check_capacities(&Change { old, new })?;
            }
        }
        self.shrink(name, &change).await?;
        let live = replicas::settled(&self.kit, name, |_| true).await?;
        let [previous, desired] =
            [&request.previous, &request.desired].map(|side| settings_in(self.region(), side, &live));
        self.home.update(&Update { previous, desired, ..request.clone() }).await?;
        self.spread(name, &request.previous, &request.desired).await
    }

    async fn delete(&self, request: &Delete) -> Result<()> {
        let name = request.physical.identifier.part(0);
        // DynamoDB would refuse only at the end, when the other replicas are gone.
        if found(describe(&self.kit, name).await)?.is_some_and(|live| live["DeletionProtectionEnabled"] == true) {
            return Err(Failure::other(
                "it is protected against deletion: deploy with DeletionProtectionEnabled: false first",
            ));
        }
        for deployed in [&request.properties].into_iter().chain(&request.attempted) {
            self.shrink(name, &Change { old: json!(deployed), new: json!({}) }).await?;
        }
        self.home.delete(request).await
    }
}
