//! What the planner and drift need to know of a custom type: nothing about it can be read or foreseen.

use async_trait::async_trait;
use backstay_journal::{Physical, Properties};

use crate::provider::{Candidate, Create, Delete, Failure, Observed, Provider, Read, Recovery, Update};

pub(crate) struct Opaque;

fn only_by_request<T>() -> Result<T, Failure> {
    Err(Failure::other("a custom resource can be reached only through requests to its handler"))
}

#[async_trait]
impl Provider for Opaque {
    fn recovery(&self) -> Recovery {
        Recovery::Token
    }

    fn changes_attribute(&self, _attribute: &str, _previous: &Properties, _desired: &Properties) -> bool {
        true
    }

    fn can_read(&self) -> bool {
        false
    }

    async fn create(&self, _request: &Create) -> Result<Physical, Failure> {
        only_by_request()
    }

    async fn find(&self, _request: &Create) -> Result<Vec<Candidate>, Failure> {
        only_by_request()
    }

    async fn read(&self, _request: &Read) -> Result<Option<Observed>, Failure> {
        only_by_request()
    }

    async fn update(&self, _request: &Update) -> Result<Physical, Failure> {
        only_by_request()
    }

    async fn delete(&self, _request: &Delete) -> Result<(), Failure> {
        only_by_request()
    }
}
