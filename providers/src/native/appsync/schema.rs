//! `AWS::AppSync::GraphQLSchema`. A schema can be replaced but not deleted, so it stays until its API goes.
//!
//! What an API has may thus be left from a rollback or an earlier logical id, and a create must overwrite it.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{source, spec};
use crate::native::kit::*;

const LOCATION: &str = "DefinitionS3Location";

pub const SCHEMA: Resource = Resource {
    reference: &["Id"],
    claim: Some((ClaimKind::Slot, "schema of the API", &["ApiId"])),
    // Sending a schema twice is the same as sending it once.
    recovery: Some(Recovery::Token),
    attributes: |_, it| json!({"Id": format!("{}GraphQLSchema", it["ApiId"].text())}),
    status: |live| match live["status"].text() {
        "ACTIVE" | "SUCCESS" => Status::Ready,
        "FAILED" => Status::Failed(live["details"].to_text()),
        "NOT_APPLICABLE" => Status::Absent,
        _ => Status::Changing,
    },
    replacing: |old, new| (old["ApiId"] != new["ApiId"]).then(|| "ApiId".to_owned()).into_iter().collect(),
    steps: &Schema,
    ..Resource::new(
        Spec { by_hand: &[LOCATION], ..spec(&["StartSchemaCreation"]) },
        ["StartSchemaCreation", "GetSchemaCreationStatus", "StartSchemaCreation", ""],
        &[given("ApiId")],
    )
};

struct Schema;

#[async_trait]
impl Steps for Schema {
    async fn create(&self, site: &Site, new: &Value) -> Result<Value> {
        let definition = source::inlined(&site.kit, new).await?.pull("Definition");
        if definition.is_blank() {
            return Err(Failure::other(format!("the schema is empty: give Definition or {LOCATION}")));
        }
        site.call("StartSchemaCreation", json!({"Definition": BASE64_STANDARD.encode(definition.text())})).await
    }

    async fn read(&self, site: &Site, spelt: &mut Value, template: &Value) -> Result<()> {
        let reply = site.call("GetIntrospectionSchema", json!({"Format": "SDL"})).await?;
        let bytes = BASE64_STANDARD.decode(reply["schema"].text()).unwrap_or_default();
        let (live, stated) = (String::from_utf8_lossy(&bytes), &template["Definition"]);
        spelt.set(LOCATION, template[LOCATION].clone());
        let is_same = stated.is_string() && has_same_fields(stated.text(), &live);
        spelt.set("Definition", if is_same { stated.text() } else { &live });
        source::compare(&site.kit, spelt, template, has_same_fields).await
    }

    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        self.create(site, &change.new).await.map(drop)
    }

    async fn delete(&self, _: &Site, _: &[&Properties]) -> Result<()> {
        Ok(())
    }
}

/// The service prints a schema in its own way, and may add types and drop unused ones. So only the names of the
/// fields are compared, in the types that both have.
fn has_same_fields(stated: &str, live: &str) -> bool {
    let live = fields(live);
    fields(stated).iter().all(|(name, stated)| live.get(name).is_none_or(|live| live == stated))
}

/// The names of the fields of each object, input and interface type.
fn fields(schema: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let (mut types, mut owner, mut depth) = (BTreeMap::<_, BTreeSet<_>>::new(), None, 0_usize);
    // The arguments of a directive on the type itself come before its body.
    let mut is_in_body = false;
    for window in [vec![""], tokens(schema)].concat().windows(3) {
        let &[before, token, after] = window else { continue };
        match (token, owner) {
            ("{" | "(" | "[", _) if depth == 0 => (is_in_body, depth) = (token == "{", 1),
            ("{" | "(" | "[", _) => depth += 1,
            ("}", _) if depth == 1 => (owner, depth) = (None, 0),
            ("}" | ")" | "]", _) => depth = depth.saturating_sub(1),
            ("type" | "input" | "interface", _) if depth == 0 => owner = Some(after),
            (_, Some(owner)) if is_in_body && depth == 1 && before != "@" && matches!(after, ":" | "(") => {
                types.entry(owner).or_default().insert(token);
            }
            _ => {}
        }
    }
    types
}

/// The names and punctuation of a schema, without its comments and strings.
fn tokens(mut rest: &str) -> Vec<&str> {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let skipped = [("#", "\n"), ("\"\"\"", "\"\"\""), ("\"", "\"")];
        if let Some((inside, end)) = skipped.iter().find_map(|(start, end)| Some((rest.strip_prefix(start)?, end))) {
            rest = inside;
            while let Some((text, after)) = rest.split_once(end) {
                rest = after;
                if first == '#' || (text.len() - text.trim_end_matches('\\').len()) % 2 == 0 {
                    break;
                }
            }
            continue;
        }
        let length = if is_name(first) { rest.find(|c| !is_name(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let (token, after) = rest.split_at(length);
        tokens.extend((!first.is_whitespace()).then_some(token));
        rest = after;
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reprinted_schema_is_the_same_until_a_field_comes_or_goes() {
        let stated = r#"
            # type Query { old: ID }
            type Query @aws_auth(groups: ["a"]) { "say \"b: c\"" item(id: ID = "}", at: In = {x: 1}): [Item!] }
            """ type Item { é: ID } """
            type Item { type: String @deprecated(reason: "no") id: ID }
            extend type Query { count: Int }
            enum Colour { RED @deprecated(reason: "no") }
            input Unused { x: Int }
        "#;
        let live = "schema { query: Query } type Item { id: ID type: String } type Query { count: Int item: [Item!] }";
        assert!(has_same_fields(stated, live));
        assert!(!has_same_fields(stated, &live.replace("count: Int", "")));
        assert!(!has_same_fields(stated, &live.replace("id: ID", "id: ID name: String")));
    }
}
