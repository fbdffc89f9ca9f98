//! Stacks that import from each other, and that end together.

use backstay_tests::sim::{Export, Order, Outcome};

use crate::stack::*;

const PRODUCER: usize = 0;
const CONSUMER: usize = 1;
const THIRD: usize = 2;

struct Project(Sim);

/// Each zone has another volume.
fn producer(zone: &str) -> Design {
    Design::from([node("V", Volume).with("Zone", zone)]).export("sim0", "V")
}

fn consumer() -> Design {
    [node("F", Function).link(Link::Import, "sim0")].into()
}

fn loner(size: u8) -> Design {
    [node("F", Function).with("Size", size)].into()
}

fn ending(ending: Ending) -> Deploy {
    Deploy { ending, ..consenting() }
}

fn unfinished() -> Deploy {
    Deploy { no_rollback: true, ..ending(Ending::FailedCheck) }
}

fn deploy<const N: usize>(designs: [(usize, Design); N], options: &Deploy) -> [(usize, Command); N] {
    designs.map(|(stack, design)| (stack, Command::Deploy(design, options.clone())))
}

fn both(zone: &str, options: &Deploy) -> [(usize, Command); 2] {
    deploy([(PRODUCER, producer(zone)), (CONSUMER, consumer())], options)
}

fn give_up() -> Command {
    Command::Rollback { uncommitted: true, allow_data_loss: true, orphans: [].into() }
}

fn crash_at(boundary: u32) -> Weather {
    Weather { seed: boundary.into(), crash_at: Some(boundary), ..Weather::default() }
}

impl Project {
    async fn of(order: &Order) -> Self {
        let project = Self(Sim::new(3, false));
        project.succeed(order).await;
        project
    }

    async fn weather(&self, order: &Order, weather: Weather) -> Outcome<Vec<Report>> {
        let outcome = self.0.run_all(order, weather).await;
        if let Some(violation) = self.0.violation() {
            panic!("{}\n{violation}", self.0.world().trace);
        }
        outcome
    }

    async fn run(&self, order: &Order) -> Result<Report, Error> {
        let weather = Weather { rehearsed: true, ..Weather::default() };
        Ok(self.weather(order, weather).await.expect("the process lives")?.remove(0))
    }

    async fn succeed(&self, order: &Order) {
        self.run(order).await.unwrap_or_else(|error| panic!("{}\n{error}", self.0.world().trace));
    }

    async fn on_one(&self, stack: usize, command: &Command) {
        self.succeed(&self.0.with_fellows(&[stack], command).await).await;
    }

    /// The zone of the only volume, which the only function must use.
    fn zone(&self) -> String {
        let world = self.0.world();
        let all: Vec<&Resource> = world.account.resources.values().collect();
        let [function, volume] = all[..] else { panic!("{}\n{all:?}", world.trace) };
        assert_eq!(function.text("Uses"), Some(&*volume.address()));
        volume.text("Zone").unwrap().to_owned()
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_kill_at_every_boundary_of_a_deploy_a_rollback_of_either_stack_ends_both_alike() {
    for options in [consenting(), ending(Ending::Window), ending(Ending::FailedCheck)] {
        let mut zones = Vec::new();
        for boundary in 0.. {
            let project = Project::of(&both("old", &consenting())).await;
            if project.weather(&both("new", &options), crash_at(boundary)).await.is_some() {
                break;
            }
            let first = boundary as usize % 2;
            project.on_one(first, &give_up()).await;
            project.on_one(1 - first, &give_up()).await;
            zones.push(project.zone());
        }
        assert!(zones.len() > 10 && zones[0] == "old");
        assert_eq!(zones.contains(&"new".to_owned()), options.ending == Ending::Commit);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_kill_at_every_boundary_of_commit_another_commit_keeps_the_deploy() {
    for boundary in 0.. {
        let project = Project::of(&both("old", &consenting())).await;
        project.succeed(&both("new", &ending(Ending::Window))).await;
        let commit = project.0.with_fellows(&[CONSUMER], &Command::Commit).await;
        if project.weather(&commit, crash_at(boundary)).await.is_some() {
            assert!(boundary > 6);
            break;
        }
        project.on_one(CONSUMER, &Command::Commit).await;
        project.on_one(PRODUCER, &Command::Commit).await;
        assert_eq!(project.zone(), "new");
    }
}

#[tokio::test(start_paused = true)]
async fn a_part_of_a_group_is_refused() {
    let project = Project::of(&both("old", &ending(Ending::Window))).await;
    for command in [Command::Commit, give_up(), Command::Destroy] {
        assert_ends(project.run(&[(PRODUCER, command)]).await, ErrorKind::Unsettled, "must end together");
    }
}

#[tokio::test(start_paused = true)]
async fn an_importer_that_arrives_in_a_window_holds_up_the_commit() {
    let project = Project::of(&deploy([(PRODUCER, producer("old"))], &consenting())).await;
    project.succeed(&deploy([(PRODUCER, producer("new"))], &ending(Ending::Window))).await;
    project.succeed(&deploy([(CONSUMER, consumer())], &consenting())).await;
    assert_ends(project.run(&[(PRODUCER, Command::Commit)]).await, ErrorKind::Refused, "`two` imports it");
    project.on_one(PRODUCER, &give_up()).await;
    assert_eq!(project.zone(), "old");
}

#[tokio::test(start_paused = true)]
async fn a_rollback_of_one_stack_reaches_the_fellows_of_its_fellows() {
    let project = Project(Sim::new(3, false));
    let pair = deploy([(PRODUCER, producer("old")), (CONSUMER, consumer())], &unfinished());
    assert_ends(project.run(&pair).await, ErrorKind::Unsettled, "the check failed");
    // The consumer waits for its producer, so this run never gets to it.
    project.0.world().script.push((Call::Create, Volume, Fault::Crash));
    let all = deploy([(THIRD, loner(1)), (PRODUCER, producer("new")), (CONSUMER, consumer())], &consenting());
    assert!(project.weather(&all, Weather::default()).await.is_none());
    assert!(project.0.state_of(THIRD).run.is_some());
    project.on_one(CONSUMER, &give_up()).await;
    assert!(project.0.world().account.resources.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_role_that_another_stack_of_the_command_has_just_made_is_waited_for() {
    let role = Design::from([node("R", Role)]).export("sim0", "R");
    let project = Project::of(&deploy([(PRODUCER, role), (CONSUMER, consumer())], &consenting())).await;
    assert!(project.0.world().tally.of("unseen role") > 0);
}

#[tokio::test(start_paused = true)]
async fn no_stack_returns_to_a_revision_that_imported_what_is_no_longer_exported() {
    let project = Project::of(&both("old", &consenting())).await;
    project.succeed(&both("new", &consenting())).await;
    let back = Command::RollbackTo { revision: 1, allow_data_loss: true };
    assert_ends(project.run(&[(CONSUMER, back.clone())]).await, ErrorKind::Refused, "`sim0`");
    // The old volume comes back under another id, which shows only once it is made.
    assert_ends(project.run(&[(PRODUCER, back.clone()), (CONSUMER, back)]).await, ErrorKind::RolledBack, "`sim0`");
    assert_eq!(project.zone(), "new");
}

#[tokio::test(start_paused = true)]
async fn stacks_return_together_to_revisions_whose_imports_come_back_with_them() {
    let echoing = |note: &str| {
        let mut design = Design::from([node("V", Volume).with("Zone", "old").with("Note", note)]);
        design.exports.insert("sim0".to_owned(), Export { id: "V".to_owned(), attribute: Some("Echo") });
        deploy([(PRODUCER, design), (CONSUMER, consumer())], &consenting())
    };
    let project = Project::of(&echoing("a")).await;
    project.succeed(&echoing("b")).await;
    let back = Command::RollbackTo { revision: 1, allow_data_loss: true };
    project.succeed(&[(PRODUCER, back.clone()), (CONSUMER, back)]).await;
}

#[tokio::test(start_paused = true)]
async fn an_export_stays_until_a_rollback_has_taken_it_from_its_importer() {
    let project = Project::of(&deploy([(PRODUCER, producer("old")), (CONSUMER, loner(1))], &consenting())).await;
    let importing = deploy([(CONSUMER, consumer())], &unfinished());
    assert_ends(project.run(&importing).await, ErrorKind::Unsettled, "the check failed");
    project.0.world().script.push((Call::Update, Function, Fault::Rejected));
    assert_ends(project.run(&[(CONSUMER, give_up())]).await, ErrorKind::Unsettled, "did not finish");
    assert_ends(project.run(&[(PRODUCER, Command::Destroy)]).await, ErrorKind::Refused, "`two` imports it");
    project.on_one(CONSUMER, &give_up()).await;
    project.succeed(&[(PRODUCER, Command::Destroy)]).await;
}

#[tokio::test(start_paused = true)]
async fn a_consumer_uses_nothing_of_a_producer_whose_journal_does_not_name_the_group() {
    for seed in 0..20 {
        let project = Project(Sim::new(3, false));
        // The producer has nothing left to call, so no intent makes its first record durable.
        let alone = deploy([(PRODUCER, producer("old"))], &unfinished());
        assert_ends(project.run(&alone).await, ErrorKind::Unsettled, "the check failed");
        project.0.world().script.push((Call::Create, Function, Fault::Crash));
        let weather = Weather { seed, ..Weather::default() };
        assert!(project.weather(&both("old", &consenting()), weather).await.is_none());
        project.on_one(PRODUCER, &give_up()).await;
        assert!(project.0.world().account.resources.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_export_does_not_change_under_a_stack_that_returns_to_importing_it() {
    let back = |revision| Command::RollbackTo { revision, allow_data_loss: true };
    for order in [[(PRODUCER, back(1)), (CONSUMER, back(1))], [(CONSUMER, back(1)), (PRODUCER, back(1))]] {
        let project = Project::of(&deploy([(PRODUCER, producer("old"))], &consenting())).await;
        project.succeed(&both("new", &consenting())).await;
        project.succeed(&deploy([(CONSUMER, loner(1))], &consenting())).await;
        assert!(project.run(&order).await.is_err_and(|error| error.to_string().contains("`sim0`")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_whose_outcome_stays_unknown_stops_a_group_before_it_begins() {
    let with_spare = producer("old").nodes.into_iter().chain([node("Spare", Gateway)]).collect();
    let project =
        Project::of(&deploy([(PRODUCER, Design { nodes: with_spare, ..producer("old") })], &consenting())).await;
    project.0.world().script.extend([(Call::Delete, Gateway, Fault::Crash), (Call::Delete, Gateway, Fault::Panic)]);
    assert!(project.weather(&deploy([(PRODUCER, producer("old"))], &consenting()), Weather::default()).await.is_none());
    assert_ends(project.run(&both("new", &consenting())).await, ErrorKind::Unsettled, "panicked");
    assert!(project.0.state_of(PRODUCER).run.is_none());
    project.succeed(&both("new", &consenting())).await;
    assert_eq!(project.zone(), "new");
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_is_taken_up_still_undoes_consumers_first() {
    for named in [PRODUCER, CONSUMER] {
        let project = Project(Sim::new(3, false));
        let weather = Weather { crash_in_rollback_at: Some(2), ..Weather::default() };
        assert!(project.weather(&both("old", &ending(Ending::FailedCheck)), weather).await.is_none());
        assert!(project.0.state_of(CONSUMER).run.is_some_and(|run| run.target.is_none()));
        project.on_one(named, &give_up()).await;
        assert!(project.0.world().account.resources.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_destroy_outlasts_what_a_failed_cleanup_left_on_another_stack() {
    let host = || Design::from([node("D", Database)]);
    let guest = Design::from([node("G", Database).link(Link::AnchorImport, "sim0")]);
    for stacks in [[PRODUCER, CONSUMER], [CONSUMER, PRODUCER]] {
        let first = [(PRODUCER, host().export("sim0", "D")), (CONSUMER, guest.clone())];
        let project = Project::of(&deploy(first, &consenting())).await;
        project.0.world().script.push((Call::Delete, Database, Fault::Rejected));
        let apart = deploy([(CONSUMER, loner(1))], &consenting());
        assert_eq!(project.run(&apart).await.unwrap().pending.len(), 1);
        project.succeed(&stacks.map(|stack| (stack, Command::Destroy))).await;
        assert!(project.0.world().account.resources.is_empty());
    }
}
