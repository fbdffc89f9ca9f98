//! Runs the nodes of a graph side by side, each as soon as those before it are done.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use petgraph::Direction::Incoming;
use petgraph::graph::DiGraph;

use super::Stop;

/// More than this would only be throttled.
const IN_FLIGHT: usize = 128;

/// Nothing downstream of a node that stops is visited. Work in flight is always seen to its end.
pub(super) async fn walk<'g, Node, Visit>(graph: &'g DiGraph<Node, ()>, visit: impl Fn(&'g Node) -> Visit) -> Vec<Stop>
where
    Visit: Future<Output = Result<(), Stop>>,
{
    let mut waiting: Vec<usize> =
        graph.node_indices().map(|node| graph.edges_directed(node, Incoming).count()).collect();
    let mut ready: VecDeque<_> = graph.externals(Incoming).collect();
    let (mut running, mut stops) = (FuturesUnordered::new(), Vec::new());
    loop {
        while running.len() < IN_FLIGHT
            && let Some(node) = ready.pop_front()
        {
            let work = visit(&graph[node]);
            running.push(async move { (node, work.await) });
        }
        match running.next().await {
            None => return stops,
            Some((_, Err(stop))) => stops.push(stop),
            Some((node, Ok(()))) => {
                for next in graph.neighbors(node) {
                    waiting[next.index()] -= 1;
                    if waiting[next.index()] == 0 {
                        ready.push_back(next);
                    }
                }
            }
        }
    }
}
