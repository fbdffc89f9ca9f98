//! A wait that may be long says what it is for, how long it can take, and what ends it.

use std::time::Duration;

use tokio::time::sleep;

use super::Run;
use crate::observer::Wait;

impl Run<'_> {
    /// Awaits `work` on the resource `id`. If that takes more than `quiet`, the user hears what is `awaited`, and how
    /// much is `left` of the wait by then.
    pub(super) async fn announcing<T>(
        &self,
        id: &str,
        awaited: &str,
        quiet: Duration,
        left: impl Future<Output = Duration>,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = Box::pin(work);
        let notice = async {
            sleep(quiet).await;
            left.await
        };
        let at_most = tokio::select! {
            biased;
            outcome = &mut work => return outcome,
            left = Box::pin(notice) => left,
        };
        self.blockers.borrow_mut().insert(id.to_owned());
        self.session.engine.observer.waiting(&Wait { id, awaited, at_most, way_out: self.way_out() });
        let outcome = work.await;
        self.blockers.borrow_mut().remove(id);
        outcome
    }

    fn way_out(&self) -> String {
        let engine = self.session.engine;
        let orphans: Vec<String> = self.blockers.borrow().iter().map(|id| format!("--orphan {id}")).collect();
        let (stack, region) = (&engine.stack_name, &engine.cloud.environment().region);
        format!("backstay rollback {} --stack-name {stack} --region {region}", orphans.join(" "))
    }
}
