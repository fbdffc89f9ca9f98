//! Strategies for histories. Every part shrinks towards nothing: no edit, no flag, no fault.

use backstay_engine::plan::Selection;
use backstay_journal::Policy;
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;

use super::history::{Act, Calm, Edit, IDS, Step};
use super::meddling::{Answer, Meddling, Touch};
use super::{Deploy, Ending, History, Kind, Link, Mix, Weather};

/// So few that they collide, within a type and across types.
const NAMES: [&str; 3] = ["x", "y", "z"];
const LINKS: [Link; 10] = [
    Link::Ref,
    Link::Anchor,
    Link::Anchor,
    Link::Anchor,
    Link::Uid,
    Link::Echo,
    Link::FixedEcho,
    Link::Edition,
    Link::FixedEdition,
    Link::DependsOn,
];

pub(super) fn history() -> impl Strategy<Value = History> {
    let calm = select(&[Calm::Deploy, Calm::Rollback, Calm::Destroy][..]);
    // Few kinds to a history, so that its resources compete for names and slots.
    let kinds = vec(select(&Kind::ALL[..]), 1..6);
    let (is_remote, meddlings) = (prop::bool::weighted(0.3), vec(meddling(), 0..3));
    (kinds, vec(addition(), 1..6), vec(step(), 1..6), mix(), calm, any::<u64>(), is_remote, meddlings).prop_map(
        |(kinds, first, steps, mix, calm, seed, is_remote, meddlings)| History {
            kinds,
            first,
            steps,
            mix,
            calm,
            meddlings,
            seed,
            is_remote,
        },
    )
}

fn index() -> impl Strategy<Value = usize> + Clone {
    0..60_usize
}

fn name() -> impl Strategy<Value = Option<&'static str>> {
    weighted(0.6, select(&NAMES[..]))
}

fn link() -> impl Strategy<Value = (Link, usize)> {
    (select(&LINKS[..]), index())
}

fn policies(chance: f64) -> impl Strategy<Value = (Option<Policy>, Option<Policy>)> {
    let on_delete = select(&[Policy::Retain, Policy::Snapshot, Policy::RetainExceptOnCreate][..]);
    (weighted(chance, on_delete), weighted(chance, select(&[Policy::Retain, Policy::Snapshot][..])))
}

fn addition() -> impl Strategy<Value = Edit> {
    (index(), name(), vec(link(), 0..3), policies(0.1)).prop_map(|(kind, name, links, policies)| Edit::Add {
        kind,
        name,
        links,
        policies,
    })
}

fn edit() -> impl Strategy<Value = Edit> {
    let set = |property| (index(), weighted(0.8, 0..3_u8)).prop_map(move |(at, value)| Edit::Set(at, property, value));
    prop_oneof![
        2 => set("Size"),
        3 => set("Note"),
        4 => set("Zone"),
        3 => addition(),
        2 => index().prop_map(Edit::Remove),
        3 => (index(), name()).prop_map(|(at, name)| Edit::Name(at, name)),
        3 => (index(), index()).prop_map(|(at, kind)| Edit::Retype(at, kind)),
        2 => index().prop_map(Edit::Rename),
        3 => (index(), vec(link(), 0..3)).prop_map(|(at, links)| Edit::Relink(at, links)),
        1 => (index(), index()).prop_map(|(one, other)| Edit::Reverse(one, other)),
        1 => (index(), index()).prop_map(|(one, other)| Edit::SwapNames(one, other)),
        1 => (index(), policies(0.5)).prop_map(|(at, policies)| Edit::Policies(at, policies)),
        1 => index().prop_map(Edit::Output),
        1 => weighted(0.7, 0..2_u8).prop_map(Edit::Tag),
        1 => Just(Edit::Revert),
    ]
}

fn act() -> impl Strategy<Value = Act> {
    let replace = prop_oneof![
        2 => Just(Selection::default()),
        3 => Just(Selection::all()),
        1 => select(&IDS[..4]).prop_map(|id| Selection { all: false, named: [id.to_owned()].into() }),
    ];
    let ending = prop_oneof![6 => Just(Ending::Commit), 1 => Just(Ending::Window), 3 => Just(Ending::FailedCheck)];
    let options = (prop::bool::weighted(0.85), replace, prop::bool::weighted(0.25), ending).prop_map(
        |(allow_data_loss, replace, no_rollback, ending)| Deploy {
            allow_data_loss,
            replace,
            no_rollback,
            ending,
            ..Deploy::default()
        },
    );
    prop_oneof![
        20 => (vec(edit(), 0..6), options).prop_map(|(edits, options)| Act::Deploy(edits, options)),
        4 => (any::<bool>(), any::<bool>()).prop_map(|(uncommitted, allow_data_loss)| Act::Rollback { uncommitted, allow_data_loss }),
        4 => (index(), prop::bool::weighted(0.85)).prop_map(|(at, allow_data_loss)| Act::RollbackTo { at, allow_data_loss }),
        2 => Just(Act::Commit),
        1 => Just(Act::Destroy),
        1 => index().prop_map(Act::Move),
        1 => weighted(0.9, index()).prop_map(Act::Protect),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let stranger = weighted(0.15, (index(), select(&NAMES[..]), any::<bool>()));
    let pause = prop_oneof![6 => Just(0_u64), 2 => 0..10_u64, 1 => 0..1200_u64];
    (act(), weather(), stranger, pause).prop_map(|(act, (stormy, weather), stranger, pause)| Step {
        act,
        stormy,
        weather,
        stranger,
        pause,
    })
}

fn meddling() -> impl Strategy<Value = Meddling> {
    let value = || (index(), weighted(0.8, 0..3_u8));
    let touch = prop_oneof![
        3 => value().prop_map(|(at, size)| Touch::Size(at, size)),
        3 => value().prop_map(|(at, note)| Touch::Note(at, note)),
        2 => index().prop_map(Touch::Delete),
    ];
    let ending = || select(&[Ending::Commit, Ending::FailedCheck][..]);
    let answer = prop_oneof![
        4 => any::<bool>().prop_map(|regret| Answer::Revert { regret }),
        2 => Just(Answer::Accept),
        3 => (vec(edit(), 0..5), ending()).prop_map(|(edits, ending)| Answer::Deploy(edits, ending)),
        3 => (index(), link(), ending()).prop_map(|(kind, link, ending)| Answer::Adopt(kind, link, ending)),
    ];
    (vec(touch, 0..5), answer, weather()).prop_map(|(touches, answer, (stormy, weather))| Meddling {
        touches,
        answer,
        stormy,
        weather,
    })
}

fn weather() -> impl Strategy<Value = (bool, Weather)> {
    let boundary = |chance| weighted(chance, prop_oneof![0..12_u32, 0..40_u32]);
    let weather = (boundary(0.35), weighted(0.35, 0..10_u32), boundary(0.08), boundary(0.06)).prop_map(
        |(crash_at, crash_in_rollback_at, interrupt_at, write_fails_at)| Weather {
            crash_at,
            crash_in_rollback_at,
            interrupt_at,
            write_fails_at,
            ..Weather::default()
        },
    );
    (prop::bool::weighted(0.7), weather)
}

/// Each fault is off in many histories, so that the others are not always drowned by it.
fn mix() -> impl Strategy<Value = Mix> {
    let rate = |most: u8| weighted(0.5, 1..most).prop_map(Option::unwrap_or_default);
    (rate(20), rate(20), rate(40), rate(30), rate(30), rate(90), rate(8)).prop_map(
        |(rejected, throttled, half_applied, lost, late, stale, panic)| Mix {
            rejected,
            throttled,
            half_applied,
            lost,
            late,
            stale,
            panic,
        },
    )
}
