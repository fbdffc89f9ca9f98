//! A bucket's metadata tables, in their first form (`MetadataTableConfiguration`) and their second.

use crate::native::kit::*;

const FIRST: &str = "MetadataTableConfiguration";
const SECOND: &str = "MetadataConfiguration";
pub const PROPERTIES: [&str; 2] = [FIRST, SECOND];

const TABLES: [&str; 3] = ["JournalTableConfiguration", "InventoryTableConfiguration", "AnnotationTableConfiguration"];

/// The names of what S3 chooses, which are the attributes.
const CHOSEN: [&str; 5] = ["TableArn", "TableBucketArn", "TableBucketType", "TableName", "TableNamespace"];

pub async fn write(kit: &Kit, bucket: &str, change: &Change) -> Result<()> {
    let target = json!({"Bucket": bucket});
    // The first form cannot be changed, only made again.
    for property in PROPERTIES.into_iter().filter(|key| change.touches(key) && !change.old[key].is_null()) {
        if property == FIRST || change.new[property].is_null() {
            kit.remove(&format!("DeleteBucket{property}"), target.clone()).await?;
        }
    }
    for property in PROPERTIES.into_iter().filter(|key| change.touches(key) && !change.new[key].is_null()) {
        if get(kit, bucket, property).await?.is_null() {
            kit.call_with(&format!("CreateBucket{property}"), &merged(&target, &change.new.pick(&[property]))).await?;
        } else if property == SECOND {
            update_tables(kit, &target, &change.at(SECOND)).await?;
        }
    }
    Ok(())
}

async fn update_tables(kit: &Kit, target: &Value, change: &Change) -> Result<()> {
    for table in TABLES.into_iter().filter(|table| change.touches(table)) {
        let mut wanted = change.new[table].or(&json!({"ConfigurationState": "DISABLED"})).clone();
        if table == "JournalTableConfiguration" {
            if !change.old.is_null() && change.at(table).touches("EncryptionConfiguration") {
                return Err(Failure::other(format!(
                    "S3 cannot change the encryption of a journal table: remove {SECOND}, deploy, and add it again"
                )));
            }
            wanted.pull("EncryptionConfiguration");
        }
        kit.call(&format!("UpdateBucketMetadata{table}"), merged(target, &json!({table: wanted}))).await?;
    }
    Ok(())
}

/// The reply with the template's names, which are S3's without `Result`. Null if the bucket has no such tables.
async fn get(kit: &Kit, bucket: &str, property: &str) -> Result<Value> {
    let reply = kit.get(&format!("GetBucket{property}"), json!({"Bucket": bucket})).await?.unwrap_or_default();
    let result = &reply[format!("GetBucket{property}Result")];
    let named = |(key, part): (&String, &Value)| {
        (
            key.trim_end_matches("Result").to_owned(),
            merged(&json!({"TableStatus": result["Status"], "Error": result["Error"]}), part),
        )
    };
    Ok(if result.is_null() { Value::Null } else { result[format!("{property}Result")].entries().map(named).collect() })
}

/// Those of the two properties that `template` has, as they are now.
pub async fn read(kit: &Kit, bucket: &str, template: &Value) -> Result<Value> {
    let mut live = json!({});
    for property in PROPERTIES.into_iter().filter(|key| !template[key].is_null()) {
        live.set(property, get(kit, bucket, property).await?);
    }
    Ok(live)
}

/// As [`read`], once the tables have been made.
pub async fn settle(kit: &Kit, bucket: &str, template: &Value) -> Result<Value> {
    let mut poll = Poll::start(kit);
    loop {
        let live = read(kit, bucket, template).await?;
        let tables = || live.entries().flat_map(|(_, form)| form.entries());
        if let Some((name, table)) = tables().find(|(_, table)| table["TableStatus"] == "FAILED") {
            return Err(Failure::other(format!(
                "S3 could not set up {name}: {}",
                table["Error"]["ErrorMessage"].text()
            )));
        }
        if !tables().any(|(_, table)| table["TableStatus"] == "CREATING") {
            return Ok(live);
        }
        poll.pause().await;
    }
}

pub fn attributes(live: &Value) -> Value {
    let mut attributes = json!({});
    for (property, form) in live.entries() {
        for (part, values) in form.entries() {
            for (name, value) in values.pick(&CHOSEN).entries() {
                attributes.set(&format!("{property}.{part}.{name}"), value.clone());
            }
        }
    }
    attributes
}
