//! `AWS::ApiGateway::Account`: the role with which API Gateway writes logs. It is one setting for the whole region.

use crate::native::kit::*;

pub const ACCOUNT: Spec = Spec { by_hand: &["CloudWatchRoleArn"], ..Spec::of("apigateway") };

/// Several resources may set the role, and the last one wins. So each is known by the token of its create.
fn account(request: &Create) -> Physical {
    physical(&[&request.token], &request.token, json!({"Id": request.token}))
}

pub struct Account(pub Kit);

impl Account {
    async fn role(&self) -> Result<Value> {
        Ok(self.0.call("GetAccount", json!({})).await?.pull("cloudwatchRoleArn"))
    }

    async fn write(&self, change: &Change) -> Result<()> {
        let Some(role) = change.changed("CloudWatchRoleArn") else { return Ok(()) };
        let operations = [patch::operation("replace", "/cloudwatchRoleArn", role)];
        self.0.call("UpdateAccount", json!({"PatchOperations": operations})).await.map(drop)
    }
}

#[async_trait]
impl Provider for Account {
    fn recovery(&self) -> Recovery {
        Recovery::Token
    }

    fn unmapped(&self, properties: &Properties) -> Vec<String> {
        self.0.unmapped(properties)
    }

    async fn create(&self, request: &Create) -> Result<Physical> {
        self.write(&self.0.creation(request)).await?;
        Ok(account(request))
    }

    async fn find(&self, request: &Create) -> Result<Vec<Candidate>> {
        let is_set = self.role().await? == *property(&request.settings.properties, "CloudWatchRoleArn");
        Ok(is_set.then(|| Candidate { physical: account(request), tags: None }).into_iter().collect())
    }

    async fn read(&self, request: &Read) -> Result<Option<Observed>> {
        let live = json!({"CloudWatchRoleArn": self.role().await?});
        Ok(Some(self.0.observe(request.physical.clone(), &live, &request.properties, &json!({}))))
    }

    async fn update(&self, request: &Update) -> Result<Physical> {
        self.write(&self.0.change(request)).await?;
        Ok(request.physical.clone())
    }

    /// The role stays, because the APIs of other stacks log through it too.
    async fn delete(&self, _: &Delete) -> Result<()> {
        Ok(())
    }
}
