//! `AWS::Events::EventBus`.

use crate::native::kit::*;

pub const EVENT_BUS: Spec = Spec {
    operations: &["CreateEventBus"],
    by_hand: &["Policy"],
    tagging: Some(Tagging::RESOURCE),
    ..Spec::of("events")
};

const SETTINGS: &[&str] = &["DeadLetterConfig", "Description", "KmsKeyIdentifier", "LogConfig"];

fn defaults() -> Value {
    json!({"DeadLetterConfig": {}, "Description": "", "LogConfig": {"IncludeDetail": "NONE", "Level": "OFF"}})
}

pub struct EventBus(pub Kit);

impl EventBus {
    fn arn(&self, name: &str) -> String {
        self.0.arn(&format!("event-bus/{name}"))
    }

    fn physical(&self, name: &str, policy: &Value) -> Physical {
        let policy = (!policy.is_blank()).then(|| document::parse(policy).to_string());
        physical(&[name], name, json!({"Arn": self.arn(name), "Name": name, "Policy": policy}))
    }

    async fn set_policy(&self, name: &str, change: &Change) -> Result<()> {
        match change.changed("Policy") {
            None => Ok(()),
            Some(policy) if policy.is_blank() => {
                self.0.remove("RemovePermission", json!({"EventBusName": name, "RemoveAllPermissions": true})).await
            }
            Some(policy) => {
                self.0.call("PutPermission", json!({"EventBusName": name, "Policy": policy})).await.map(drop)
            }
        }
    }
}

#[async_trait]
impl Provider for EventBus {
    fn recovery(&self) -> Recovery {
        Recovery::Tags
    }

    fn claims(&self, properties: &Properties) -> Vec<Claim> {
        name_claim("event bus name", properties, "Name")
    }

    fn unmapped(&self, properties: &Properties) -> Vec<String> {
        self.0.unmapped(properties)
    }

    fn replacing(&self, previous: &Properties, desired: &Properties) -> Vec<String> {
        differing(&["EventSourceName"], previous, desired)
    }

    fn changes_attribute(&self, attribute: &str, previous: &Properties, desired: &Properties) -> bool {
        previous.get(attribute) != desired.get(attribute)
    }

    async fn create(&self, request: &Create) -> Result<Physical> {
        let change = self.0.creation(request);
        self.0.call_with("CreateEventBus", &change.new).await?;
        let name = change.new["Name"].text();
        let bus = self.physical(name, &change.new["Policy"]);
        finish(self.0.with_settings(bus, &request.settings.properties, &defaults()), self.set_policy(name, &change))
            .await
    }

    async fn find(&self, request: &Create) -> Result<Vec<Candidate>> {
        let name = property(&request.settings.properties, "Name").text();
        let Some(live) = self.0.get("DescribeEventBus", json!({"Name": name})).await? else { return Ok(Vec::new()) };
        self.0.candidate(self.physical(name, &live["Policy"]), json!({"ResourceARN": self.arn(name)})).await
    }

    async fn read(&self, request: &Read) -> Result<Option<Observed>> {
        let name = request.physical.identifier.part(0);
        let Some(mut live) = self.0.get("DescribeEventBus", json!({"Name": name})).await? else { return Ok(None) };
        live.set("Tags", tags::list(&self.0.tags(json!({"ResourceARN": self.arn(name)})).await?));
        Ok(Some(self.0.observe_with_settings(
            self.physical(name, &live["Policy"]),
            &live,
            &request.properties,
            &defaults(),
        )))
    }

    async fn update(&self, request: &Update) -> Result<Physical> {
        let (name, change) = (request.physical.identifier.part(0), self.0.change(request));
        if change.touches_any(SETTINGS) {
            // What stays is sent too: a key that is left out is taken off the bus.
            let mut input = merged(&change.delta(SETTINGS, &defaults()), &change.new.pick(SETTINGS));
            input.set("Name", name);
            self.0.call("UpdateEventBus", input).await?;
        }
        self.set_policy(name, &change).await?;
        self.0.retag(json!({"ResourceARN": self.arn(name)}), &change).await?;
        Ok(self.0.with_settings(self.physical(name, &change.new["Policy"]), &request.desired.properties, &defaults()))
    }

    async fn delete(&self, request: &Delete) -> Result<()> {
        self.0.remove("DeleteEventBus", json!({"Name": request.physical.identifier.part(0)})).await
    }

    fn disown(&self, observed: &mut Observed, sibling_type: &str, sibling: &Properties) {
        let bus = property(sibling, "EventBusName");
        if sibling_type != "AWS::Events::EventBusPolicy" || bus != observed.physical.identifier.part(0) {
            return;
        }
        let Some(policy) = observed.properties.get_mut("Policy").filter(|policy| policy.is_object()) else { return };
        let mut statements = document::statements(policy).to_vec();
        statements.retain(|statement| statement["Sid"] != *property(sibling, "StatementId"));
        if statements.is_empty() {
            observed.properties.shift_remove("Policy");
        } else {
            policy.set("Statement", statements);
        }
    }
}
