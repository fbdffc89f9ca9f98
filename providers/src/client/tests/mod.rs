mod bundled;
mod corpus;
mod meanings;
mod outcomes;
mod replies;
mod requests;
mod server;
