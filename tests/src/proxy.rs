//! A proxy that logs every AWS call, and lets a test interfere with chosen ones.
//!
//! ```text
//! let held = proxy.on("sqs:CreateQueue").nth(2).hold_reply();
//! let deploy = lab.spawn(&["deploy", "app.yaml"]);
//! held.reached().await;
//! deploy.kill().await;
//! ```

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use backstay_engine::value::wildcard::fits;
use tokio::sync::watch;

use crate::http::{Request, Response, Server};

#[derive(Clone, Debug)]
pub struct Call {
    /// The name that the request was signed for.
    pub service: String,
    /// For the REST protocols, the method and the path: `POST /2015-03-31/functions`.
    pub operation: String,
    pub request: Request,
}

impl Call {
    pub fn of(request: &Request) -> Self {
        let scope = request.header("authorization").and_then(|credential| credential.split('/').nth(3));
        let target = request.header("x-amz-target").and_then(|target| target.rsplit('.').next());
        let operation = (target.map(str::to_owned).or_else(|| request.form("Action")))
            .unwrap_or_else(|| format!("{} {}", request.method, request.target));
        Self { service: scope.unwrap_or_default().to_owned(), operation, request: request.clone() }
    }

    /// `service:operation`.
    pub fn name(&self) -> String {
        format!("{}:{}", self.service, self.operation)
    }

    /// Whether the name fits a pattern, in which `*` stands for any text.
    pub fn is(&self, pattern: &str) -> bool {
        fits(pattern, &self.name())
    }
}

#[derive(Clone)]
enum Action {
    Answer(Response),
    DropRequest,
    DropReply,
    ReplaceReply(Response),
    HoldRequest(Gate),
    HoldReply(Gate),
}

struct Rule {
    matches: Box<dyn Fn(&Call) -> bool + Send>,
    skip: usize,
    times: usize,
    action: Action,
}

impl Rule {
    fn take(&mut self, call: &Call) -> Option<Action> {
        if self.times == 0 || !(self.matches)(call) {
            return None;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return None;
        }
        self.times -= 1;
        Some(self.action.clone())
    }
}

#[derive(Default)]
struct Script {
    calls: Vec<Call>,
    rules: Vec<Rule>,
}

pub struct Proxy {
    server: Server,
    script: Arc<Mutex<Script>>,
}

impl Proxy {
    /// In front of another server.
    pub fn to(endpoint: &str) -> Self {
        let address = endpoint.trim_start_matches("http://").to_owned();
        Self::around(move |request| request.send(&address).ok())
    }

    /// In front of a double.
    pub fn around(upstream: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> Self {
        let script = Arc::new(Mutex::new(Script::default()));
        let shared = script.clone();
        let server = Server::start(move |request| {
            let call = Call::of(request);
            let mut script = shared.lock().unwrap();
            let action = script.rules.iter_mut().find_map(|rule| rule.take(&call));
            script.calls.push(call);
            drop(script);
            match action {
                None => upstream(request),
                Some(Action::Answer(response)) => Some(response),
                Some(Action::DropRequest) => None,
                Some(Action::DropReply) => upstream(request).and(None),
                Some(Action::ReplaceReply(response)) => upstream(request).and(Some(response)),
                Some(Action::HoldRequest(gate)) => gate.pass().then(|| upstream(request))?,
                Some(Action::HoldReply(gate)) => upstream(request).filter(|_| gate.pass()),
            }
        });
        Self { server, script }
    }

    pub fn endpoint(&self) -> String {
        self.server.endpoint()
    }

    /// The calls so far whose names fit the pattern, in order of arrival.
    pub fn calls(&self, pattern: &str) -> Vec<Call> {
        self.script.lock().unwrap().calls.iter().filter(|call| call.is(pattern)).cloned().collect()
    }

    /// The names of all calls so far.
    pub fn names(&self) -> Vec<String> {
        self.calls("*").iter().map(Call::name).collect()
    }

    /// Forgets the calls so far, and all rules.
    pub fn clear(&self) {
        *self.script.lock().unwrap() = Script::default();
    }

    /// Starts a rule for the next call whose name fits the pattern. The first rule that takes a call decides.
    pub fn on(&self, pattern: &str) -> When<'_> {
        let pattern = pattern.to_owned();
        self.when(move |call| call.is(&pattern))
    }

    pub fn when(&self, matches: impl Fn(&Call) -> bool + Send + 'static) -> When<'_> {
        When { proxy: self, matches: Box::new(matches), skip: 0, times: 1 }
    }
}

#[must_use]
pub struct When<'a> {
    proxy: &'a Proxy,
    matches: Box<dyn Fn(&Call) -> bool + Send>,
    skip: usize,
    times: usize,
}

impl When<'_> {
    /// Only calls with this text in their path or body.
    pub fn containing(self, text: &str) -> Self {
        let (earlier, text) = (self.matches, text.to_owned());
        let holds = move |request: &Request| request.target.contains(&text) || request.text().contains(&text);
        Self { matches: Box::new(move |call| earlier(call) && holds(&call.request)), ..self }
    }

    /// Starts at the nth matching call from now, counted from 1.
    pub fn nth(self, n: usize) -> Self {
        Self { skip: n - 1, ..self }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Replies in place of the server, which never sees the call.
    pub fn answer(self, response: Response) {
        self.then(Action::Answer(response));
    }

    /// Replies in place of the server, after the server has carried the call out.
    pub fn replace_reply(self, response: Response) {
        self.then(Action::ReplaceReply(response));
    }

    /// Breaks the connection before the server sees the call.
    pub fn drop_request(self) {
        self.then(Action::DropRequest);
    }

    /// Breaks the connection after the server has carried the call out.
    pub fn drop_reply(self) {
        self.then(Action::DropReply);
    }

    /// Stops the call before the server sees it.
    pub fn hold_request(self) -> Held {
        self.hold(Action::HoldRequest)
    }

    /// Stops the call after the server has carried it out.
    pub fn hold_reply(self) -> Held {
        self.hold(Action::HoldReply)
    }

    fn hold(self, action: fn(Gate) -> Action) -> Held {
        let (arrive, arrived) = watch::channel(false);
        let (release, released) = mpsc::channel();
        self.times(1).then(action(Gate { arrive, released: Arc::new(Mutex::new(released)) }));
        Held { arrived, release }
    }

    fn then(self, action: Action) {
        let Self { proxy, matches, skip, times } = self;
        proxy.script.lock().unwrap().rules.push(Rule { matches, skip, times, action });
    }
}

#[derive(Clone)]
struct Gate {
    arrive: watch::Sender<bool>,
    released: Arc<Mutex<mpsc::Receiver<()>>>,
}

impl Gate {
    fn pass(&self) -> bool {
        self.arrive.send_replace(true);
        self.released.lock().unwrap().recv().is_ok()
    }
}

/// One call that is stopped on its way. Dropping this breaks its connection.
#[must_use]
pub struct Held {
    arrived: watch::Receiver<bool>,
    release: mpsc::Sender<()>,
}

impl Held {
    /// Waits until the call is being held.
    pub async fn reached(&self) {
        let mut arrived = self.arrived.clone();
        let wait = tokio::time::timeout(Duration::from_mins(2), arrived.wait_for(|arrived| *arrived));
        assert!(matches!(wait.await, Ok(Ok(_))), "the call to hold never came");
    }

    /// Lets the call go on, even if its caller is dead by now.
    pub fn release(self) {
        self.release.send(()).expect("the proxy still has the rule");
    }
}
