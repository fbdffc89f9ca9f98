//! Puts the template together: logical ids, parameters, references and their order.

use std::collections::BTreeSet;

use backstay_journal::{Policy, Properties};
use petgraph::algo::has_path_connecting;
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::{Value, json};

use super::links::{self, Name};
use super::{Exported, Found, Omission, settings};
use crate::provider::Environment;
use crate::schema::label;
use crate::value::marker::{UNKNOWN, has_unknown};

/// Leaves room for a number within the 255 characters of a logical id.
const LONGEST_ID: usize = 240;

struct Entry {
    id: String,
    live: Found,
    properties: Value,
}

pub(super) fn write(all: Vec<Found>, mut omitted: Vec<Omission>, place: &Environment) -> Exported {
    let mut entries = Vec::new();
    let mut taken = BTreeSet::new();
    // A variable that only names another resource, or the place, becomes a reference.
    let physicals = all.iter().map(|live| live.observed.physical());
    let names = physicals.flat_map(|it| it.attributes.values().filter_map(Value::as_str).chain([&*it.reference.0]));
    let public: Vec<&str> = names.chain([&*place.region, &*place.account]).collect();
    let exported: Vec<_> = all.iter().map(|live| settings::of(live, &public)).collect();
    for (live, properties) in all.into_iter().zip(exported) {
        let id = live.object.logical_id();
        match properties {
            Ok(properties) => entries.push(Entry { id: unique(id, &mut taken), live, properties: properties.into() }),
            Err(why) => omitted.push(Omission { what: id.to_owned(), why }),
        }
    }
    let numbered = entries.iter().enumerate();
    let mut names: Vec<Name> =
        numbered.flat_map(|(index, it)| links::names(index, &it.id, &it.live, &it.properties)).collect();
    links::rank(&mut names);
    let mut writer = Writer {
        entries: &entries,
        names: &names,
        place,
        order: recorded_order(&entries),
        taken,
        referred: BTreeSet::new(),
        parameters: Properties::new(),
        warnings: BTreeSet::new(),
    };
    let resources: Properties =
        entries.iter().enumerate().map(|(index, it)| (it.id.clone(), writer.resource(index))).collect();
    let mut template = json!({"AWSTemplateFormatVersion": "2010-09-09"});
    if !writer.parameters.is_empty() {
        template["Parameters"] = writer.parameters.into();
    }
    template["Resources"] = resources.into();
    Exported { template, omitted, warnings: writer.warnings.into_iter().collect() }
}

fn unique(wish: &str, taken: &mut BTreeSet<String>) -> String {
    let stem: String = wish.chars().filter(char::is_ascii_alphanumeric).take(LONGEST_ID).collect();
    let mut id = stem.clone();
    let mut number = 1;
    while id.is_empty() || !taken.insert(id.clone()) {
        number += 1;
        id = format!("{stem}{number}");
    }
    id
}

/// An edge leads from each entry to those that it comes after.
fn recorded_order(entries: &[Entry]) -> DiGraph<(), ()> {
    let mut order = DiGraph::new();
    let nodes: Vec<NodeIndex> = entries.iter().map(|_| order.add_node(())).collect();
    for (entry, from) in entries.iter().zip(&nodes) {
        for (_, to) in entries.iter().zip(&nodes).filter(|(other, _)| entry.follows(other)) {
            link(&mut order, from.index(), to.index());
        }
    }
    order
}

/// Adds an edge, unless that would close a circle.
fn link(order: &mut DiGraph<(), ()>, from: usize, to: usize) -> bool {
    let from = NodeIndex::new(from);
    let to = NodeIndex::new(to);
    let fits = order.contains_edge(from, to) || !has_path_connecting(&*order, to, from, None);
    if fits {
        order.update_edge(from, to, ());
    }
    fits
}

impl Entry {
    fn follows(&self, other: &Self) -> bool {
        self.live.after.contains(&other.live.object.generation)
    }

    /// Whether a plain word at `path` means `other`. Without a record, the property's name must say so.
    fn means(&self, other: &Self, path: &str) -> bool {
        if self.live.is_recorded {
            return self.follows(other);
        }
        let own = &self.live.object.resource_type;
        let theirs = &other.live.object.resource_type;
        own != theirs
            && theirs.rsplit("::").next().zip(path.rsplit('.').next()).is_some_and(|(kind, key)| key.contains(kind))
    }
}

struct Writer<'a> {
    entries: &'a [Entry],
    names: &'a [Name],
    place: &'a Environment,
    order: DiGraph<(), ()>,
    /// Resources and parameters share their names.
    taken: BTreeSet<String>,
    /// The entries that the one being written refers to.
    referred: BTreeSet<usize>,
    parameters: Properties,
    warnings: BTreeSet<String>,
}

impl Writer<'_> {
    fn resource(&mut self, index: usize) -> Value {
        let Entry { live: Found { object, is_recorded, .. }, properties, .. } = &self.entries[index];
        self.referred.clear();
        let properties = self.value(index, "", properties);
        let mut resource = json!({"Type": object.resource_type});
        let awaited = self.order.neighbors(NodeIndex::new(index)).map(NodeIndex::index);
        let awaited: BTreeSet<_> =
            awaited.filter(|it| !self.referred.contains(it)).map(|it| &self.entries[it].id).collect();
        if !awaited.is_empty() {
            resource["DependsOn"] = json!(awaited);
        }
        // Databases are the types whose default is not `Delete`.
        let is_database = ["AWS::RDS::DBCluster", "AWS::RDS::DBInstance"].contains(&object.resource_type.as_str());
        let placement = &object.placement;
        for (key, policy) in
            [("DeletionPolicy", placement.deletion_policy), ("UpdateReplacePolicy", placement.update_replace_policy)]
        {
            if policy != Policy::Delete || (is_database && *is_recorded) {
                resource[key] = json!(policy);
            }
        }
        if properties != json!({}) {
            resource["Properties"] = properties;
        }
        resource
    }

    fn value(&mut self, index: usize, path: &str, value: &Value) -> Value {
        match value {
            Value::Object(map) => {
                let given = map.iter().filter(|(_, item)| !item.is_null());
                given.map(|(key, item)| (key.clone(), self.value(index, &format!("{path}.{key}"), item))).collect()
            }
            // The user must be able to tell the parameters of a list apart.
            Value::Array(items) if items.len() > 1 && has_unknown(value) => {
                let path =
                    |at: usize, item| format!("{path}[{}]", label(item).map_or_else(|| at.to_string(), str::to_owned));
                items.iter().enumerate().map(|(at, item)| self.value(index, &path(at, item), item)).collect()
            }
            Value::Array(items) => items.iter().map(|item| self.value(index, path, item)).collect(),
            Value::String(text) if text == UNKNOWN => self.parameter(index, path),
            Value::String(text) => {
                let names = self.names;
                let place = self.place;
                links::express(text, names, place, &mut |name| self.refer(index, path, name))
            }
            _ => value.clone(),
        }
    }

    fn parameter(&mut self, index: usize, path: &str) -> Value {
        let id = &self.entries[index].id;
        let name = unique(&format!("{id}{}", links::capitalised(path)), &mut self.taken);
        let parameter = json!({"Type": "String", "NoEcho": true, "Description": format!("The value of {id}{path}")});
        self.parameters.insert(name.clone(), parameter);
        json!({"Ref": name})
    }

    fn refer(&mut self, index: usize, path: &str, name: &Name) -> bool {
        let entry = &self.entries[index];
        let other = &self.entries[name.owner];
        if index == name.owner || !(name.is_unique || entry.means(other, path)) {
            return false;
        }
        let fits = link(&mut self.order, index, name.owner);
        if fits {
            self.referred.insert(name.owner);
        } else {
            let id = &entry.id;
            let other = &other.id;
            self.warnings
                .insert(format!("{id}{path} names {other} in plain text, since a reference would close a circle"));
        }
        fits
    }
}
