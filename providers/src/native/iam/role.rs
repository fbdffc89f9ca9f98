//! `AWS::IAM::Role`.

use futures::{join, try_join};

use super::policy_arn;
use crate::native::kit::*;

pub const ROLE: Spec = Spec {
    operations: &["CreateRole"],
    by_hand: &["ManagedPolicyArns", "Policies.PolicyDocument", "Policies.PolicyName"],
    tagging: Some(Tagging::new("TagRole", "UntagRole", "ListRoleTags")),
    ..Spec::of("iam")
};

fn defaults() -> Value {
    json!({"Description": "", "MaxSessionDuration": 3600, "Path": "/"})
}

fn role(role: &Value) -> Physical {
    let name = role["RoleName"].text();
    physical(&[name], name, role.pick(&["Arn", "RoleId"]))
}

pub struct Role(pub Kit);

impl Role {
    async fn get(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.0.get("GetRole", json!({"RoleName": name})).await?.map(|mut reply| reply.pull("Role")))
    }

    /// The names of the inline policies, and the ARNs of the managed ones.
    async fn policies(&self, name: &str) -> Result<(Vec<Value>, Vec<Value>)> {
        let list = |operation| self.0.list(operation, json!({"RoleName": name}));
        let (inline, attached) = try_join!(list("ListRolePolicies"), list("ListAttachedRolePolicies"))?;
        let arns = attached["AttachedPolicies"].items().iter().map(|policy| policy["PolicyArn"].clone());
        Ok((inline["PolicyNames"].items().to_vec(), arns.collect()))
    }

    async fn grant(&self, name: &str, change: &Change) -> Result<()> {
        let put = |policy| self.0.call("PutRolePolicy", merged(policy, &json!({"RoleName": name})));
        let attach = |arn| self.0.call("AttachRolePolicy", json!({"RoleName": name, "PolicyArn": arn}));
        let (inline, managed) = join!(
            all(change.added("Policies").into_iter().map(put)),
            all(change.added("ManagedPolicyArns").into_iter().map(attach)),
        );
        inline.and(managed).map(drop)
    }

    async fn revoke(&self, name: &str, inline: Vec<&Value>, managed: Vec<&Value>) -> Result<()> {
        let delete = |policy| self.0.remove("DeleteRolePolicy", json!({"RoleName": name, "PolicyName": policy}));
        let detach = |arn| self.0.remove("DetachRolePolicy", json!({"RoleName": name, "PolicyArn": arn}));
        let (inline, managed) = join!(all(inline.into_iter().map(delete)), all(managed.into_iter().map(detach)));
        inline.and(managed).map(drop)
    }
}

#[async_trait]
impl Provider for Role {
    fn recovery(&self) -> Recovery {
        Recovery::Tags
    }

    fn naming(&self, _: &Properties) -> Option<Naming> {
        Some(Naming::new("RoleName", 64))
    }

    fn claims(&self, properties: &Properties) -> Vec<Claim> {
        name_claim("role name", properties, "RoleName")
    }

    fn unmapped(&self, properties: &Properties) -> Vec<String> {
        self.0.unmapped(properties)
    }

    async fn create(&self, request: &Create) -> Result<Physical> {
        let mut change = self.0.creation(request);
        if change.new["PermissionsBoundary"] == "" {
            change.new.pull("PermissionsBoundary");
        }
        let reply = self.0.call_with("CreateRole", &change.new).await?;
        finish(role(&reply["Role"]), self.grant(change.new["RoleName"].text(), &change)).await
    }

    async fn find(&self, request: &Create) -> Result<Vec<Candidate>> {
        let live = self.get(property(&request.settings.properties, "RoleName").text()).await?;
        Ok(live.iter().map(|live| Candidate { physical: role(live), tags: Some(tags::parse(&live["Tags"])) }).collect())
    }

    async fn read(&self, request: &Read) -> Result<Option<Observed>> {
        let name = request.physical.identifier.part(0);
        let (live, policies) = join!(self.get(name), self.policies(name));
        let Some(mut live) = live? else { return Ok(None) };
        let (inline, managed) = policies?;
        let get = |policy| self.0.get("GetRolePolicy", json!({"RoleName": name, "PolicyName": policy}));
        live.set("Policies", all(inline.into_iter().map(get)).await?.into_iter().flatten().collect::<Value>());
        live.set("ManagedPolicyArns", managed);
        live.set("PermissionsBoundary", live["PermissionsBoundary"]["PermissionsBoundaryArn"].clone());
        Ok(Some(self.0.observe(role(&live), &live, &request.properties, &defaults())))
    }

    async fn update(&self, request: &Update) -> Result<Physical> {
        let (name, change) = (request.physical.identifier.part(0), self.0.change(request));
        let target = json!({"RoleName": name});
        if change.touches_any(&["Description", "MaxSessionDuration"]) {
            // Both are sent, because IAM resets a session length that is left out.
            let settings = merged(&defaults(), &change.new).pick(&["Description", "MaxSessionDuration"]);
            self.0.call("UpdateRole", merged(&target, &settings)).await?;
        }
        if let Some(policy) = change.changed("AssumeRolePolicyDocument") {
            self.0.call("UpdateAssumeRolePolicy", json!({"RoleName": name, "PolicyDocument": policy})).await?;
        }
        if let Some(boundary) = change.changed("PermissionsBoundary") {
            let operations = ["PutRolePermissionsBoundary", "DeleteRolePermissionsBoundary"];
            self.0.put_or_remove(operations, &target, "PermissionsBoundary", boundary).await?;
        }
        // Removals go first, as the old and the new policies together may be over a quota.
        self.revoke(name, change.removed_ids("Policies", "PolicyName"), change.removed("ManagedPolicyArns")).await?;
        self.grant(name, &change).await?;
        self.0.retag(target, &change).await?;
        Ok(request.physical.clone())
    }

    /// IAM deletes only a role without policies, whoever gave them to it.
    async fn delete(&self, request: &Delete) -> Result<()> {
        let name = request.physical.identifier.part(0);
        let Some((inline, managed)) = found(self.policies(name).await)? else { return Ok(()) };
        self.revoke(name, inline.iter().collect(), managed.iter().collect()).await?;
        self.0.remove("DeleteRole", json!({"RoleName": name})).await
    }

    fn disown(&self, observed: &mut Observed, sibling_type: &str, sibling: &Properties) {
        let name = observed.physical.identifier.part(0);
        if !property(sibling, "Roles").texts().contains(&name) && property(sibling, "RoleName") != name {
            return;
        }
        match sibling_type {
            "AWS::IAM::Policy" | "AWS::IAM::RolePolicy" => {
                disown_items(observed, "Policies", |policy| policy["PolicyName"] == *property(sibling, "PolicyName"));
            }
            "AWS::IAM::ManagedPolicy" => {
                let arn = policy_arn(&self.0, sibling);
                disown_items(observed, "ManagedPolicyArns", |attached| *attached == arn);
            }
            _ => {}
        }
    }
}
