//! Data sources, functions and resolvers.
//!
//! An API takes one change at a time and turns the others away as busy, which the engine retries.

use super::{address, source, spec};
use crate::native::kit::*;

const LOCATIONS: &[&str] = &["CodeS3Location", "RequestMappingTemplateS3Location", "ResponseMappingTemplateS3Location"];
const TEMPLATE_VERSION: &str = "2018-05-29";

/// The settings that `Fn::GetAtt` reads of a function or a resolver.
const SETTINGS: &[(&str, &[&str])] = &[
    ("Code", &[]),
    ("DataSourceName", &["DataSourceName"]),
    ("Description", &["Description"]),
    ("FunctionVersion", &["FunctionVersion", "Runtime"]),
    ("Kind", &["Kind"]),
    ("MaxBatchSize", &["MaxBatchSize"]),
    ("MetricsConfig", &["MetricsConfig"]),
    ("Name", &["Name"]),
    ("RequestMappingTemplate", &[]),
    ("ResponseMappingTemplate", &[]),
];

pub const DATA_SOURCE: Resource = Resource {
    claim: Some((ClaimKind::Name, "data source name", &["ApiId", "Name"])),
    wrappers: &["dataSource"],
    defaults: |_| json!({"DynamoDBConfig": {"UseCallerCredentials": false, "Versioned": false}, "MetricsConfig": "DISABLED"}),
    steps: &OfApi,
    ..Resource::new(
        Spec { renames: &[("DynamoDBConfig", "dynamodbConfig")], ..spec(&["CreateDataSource"]) },
        ["CreateDataSource", "GetDataSource", "UpdateDataSource", "DeleteDataSource"],
        &[derived("DataSourceArn")],
    )
};

pub const FUNCTION: Resource = Resource {
    listing: Some(Listing { operation: "ListFunctions", items: "functions", alike: &["Name", "DataSourceName"] }),
    wrappers: &["functionConfiguration"],
    defaults: |_| json!({"FunctionVersion": TEMPLATE_VERSION, "MaxBatchSize": 0}),
    to_api: |properties| {
        // Mapping templates need a version, and there is only one.
        if properties["Runtime"].is_null() && properties["FunctionVersion"].is_null() {
            properties.set("FunctionVersion", TEMPLATE_VERSION);
        }
    },
    attributes: |_, it| address::names(it["FunctionArn"].text()),
    changing: SETTINGS,
    steps: &OfApi,
    ..Resource::new(
        Spec { by_hand: LOCATIONS, ..spec(&["CreateFunction"]) },
        ["CreateFunction", "GetFunction", "UpdateFunction", "DeleteFunction"],
        &[made("FunctionArn")],
    )
};

pub const RESOLVER: Resource = Resource {
    claim: Some((ClaimKind::Slot, "resolver of the field", &["ApiId", "TypeName", "FieldName"])),
    wrappers: &["resolver"],
    defaults: |_| json!({"CachingConfig": {"Ttl": 0}, "Kind": "UNIT", "MaxBatchSize": 0, "MetricsConfig": "DISABLED"}),
    attributes: |_, it| address::names(it["ResolverArn"].text()),
    changing: SETTINGS,
    steps: &OfApi,
    ..Resource::new(
        Spec { by_hand: LOCATIONS, ..spec(&["CreateResolver"]) },
        ["CreateResolver", "GetResolver", "UpdateResolver", "DeleteResolver"],
        &[derived("ResolverArn")],
    )
};

struct OfApi;

#[async_trait]
impl Steps for OfApi {
    async fn create(&self, site: &Site, new: &Value) -> Result<Value> {
        site.create(&source::inlined(&site.kit, new).await?).await
    }

    async fn get(&self, site: &Site) -> Result<Value> {
        address::get(site).await
    }

    async fn find(&self, site: &Site, new: &Value) -> Result<Vec<Value>> {
        if site.resource.listing.is_some() {
            return site.find(new).await;
        }
        let names = site.request(site.resource.calls[1], new)?;
        Ok(found(site.describe(names).await)?.into_iter().collect())
    }

    async fn read(&self, site: &Site, spelt: &mut Value, template: &Value) -> Result<()> {
        source::compare(&site.kit, spelt, template, |stored, live| stored == live).await
    }

    async fn update(&self, site: &Site, change: &Change) -> Result<()> {
        address::replace(site, &source::inlined(&site.kit, &change.new).await?).await.map(drop)
    }

    async fn delete(&self, site: &Site, _: &[&Properties]) -> Result<()> {
        address::by_names(site).delete().await
    }
}
