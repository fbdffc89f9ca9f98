//! `AWS::Lambda::Permission`: one statement in a function's policy, named after the token of its create.

use crate::native::kit::*;

pub const PERMISSION: Spec = Spec { operations: &["AddPermission"], ..Spec::of("lambda") };

/// Each property that becomes a condition, with the condition's key.
const CONDITIONS: [(&str, &str); 6] = [
    ("EventSourceToken", "lambda:EventSourceToken"),
    ("FunctionUrlAuthType", "lambda:FunctionUrlAuthType"),
    ("InvokedViaFunctionUrl", "lambda:InvokedViaFunctionUrl"),
    ("PrincipalOrgID", "aws:PrincipalOrgID"),
    ("SourceAccount", "aws:SourceAccount"),
    ("SourceArn", "aws:SourceArn"),
];

fn permission(request: &Create) -> Physical {
    let id = format!("backstay-{:.90}", request.token);
    physical(&[property(&request.settings.properties, "FunctionName").text(), &id], &id, json!({"Id": id}))
}

/// Lambda stores an account as the ARN of its root.
fn principal<'a>(statement: &'a Value, stated: &'a str) -> &'a str {
    let principal = &statement["Principal"];
    let live = principal.entries().next().map_or(principal, |(_, value)| value).text();
    if arn_field(live, 5) == "root" && arn_field(live, 4) == stated { stated } else { live }
}

pub struct Permission(pub Kit);

impl Permission {
    async fn statement(&self, physical: &Physical) -> Result<Option<Value>> {
        let reply = self.0.get("GetPolicy", json!({"FunctionName": physical.identifier.part(0)})).await?;
        let policy = document::parse(&reply.unwrap_or_default()["Policy"]);
        Ok(document::statements(&policy).iter().find(|one| one["Sid"] == physical.identifier.part(1)).cloned())
    }
}

#[async_trait]
impl Provider for Permission {
    fn recovery(&self) -> Recovery {
        Recovery::Token
    }

    fn unmapped(&self, properties: &Properties) -> Vec<String> {
        self.0.unmapped(properties)
    }

    async fn create(&self, request: &Create) -> Result<Physical> {
        let (permission, mut new) = (permission(request), self.0.creation(request).new);
        new.set("StatementId", permission.identifier.part(1));
        match self.0.call_with("AddPermission", &new).await {
            // The same code says that the statement exists, and that another one is being added.
            Err(failure) if failure.kind == FailureKind::AlreadyExists => match self.statement(&permission).await? {
                Some(_) => Ok(permission),
                None => Err(Failure { kind: FailureKind::Busy, ..failure }),
            },
            reply => reply.map(|_| permission),
        }
    }

    async fn find(&self, request: &Create) -> Result<Vec<Candidate>> {
        let physical = permission(request);
        Ok(self.statement(&physical).await?.map(|_| Candidate { physical, tags: None }).into_iter().collect())
    }

    async fn read(&self, request: &Read) -> Result<Option<Observed>> {
        let Some(statement) = self.statement(&request.physical).await? else { return Ok(None) };
        let mut live = json!({
            "FunctionName": request.physical.identifier.part(0),
            "Action": statement["Action"],
            "Principal": principal(&statement, property(&request.properties, "Principal").text()),
        });
        for (key, value) in statement["Condition"].entries().flat_map(|(_, tests)| tests.entries()) {
            if let Some((name, _)) = CONDITIONS.iter().find(|(_, condition)| condition.eq_ignore_ascii_case(key)) {
                live.set(name, value.clone());
            }
        }
        let defaults = json!({"InvokedViaFunctionUrl": false});
        Ok(Some(self.0.observe(request.physical.clone(), &live, &request.properties, &defaults)))
    }

    /// Every property is create-only, and one call sets them all.
    async fn update(&self, request: &Update) -> Result<Physical> {
        Ok(request.physical.clone())
    }

    async fn delete(&self, request: &Delete) -> Result<()> {
        let identifier = &request.physical.identifier;
        self.0
            .remove("RemovePermission", json!({"FunctionName": identifier.part(0), "StatementId": identifier.part(1)}))
            .await
    }
}
