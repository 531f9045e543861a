//! Sends the questions that are due to pods and agents. Each goes by itself, and waits for no other.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::MissedTickBehavior;

use super::Knowledge;
use super::answers::Question;
use crate::k8s::{Name, Store};
use crate::model::requests::AskedPod;
use crate::sources::lock;
use crate::sources::node::agents::{Agent, read_status};
use crate::sources::requests::{PodRoute, ask_backends, ask_pod};

/// A second's questions start one after another within this time, so that few connections are open
/// at once, and most have closed by the next second.
const SPREAD: Duration = Duration::from_millis(700);

/// Runs until it is dropped.
pub async fn keep_asking(knowledge: &Mutex<Knowledge>) {
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut to_pods, mut to_agents) = (FuturesUnordered::new(), FuturesUnordered::new());
    loop {
        tokio::select! {
            Some(()) = to_pods.next() => {}
            Some(()) = to_agents.next() => {}
            _ = seconds.tick() => {
                let (questions, agents) = take_due(&mut lock(knowledge));
                let step = SPREAD.div_f64(questions.len().max(1) as f64);
                let with_turns = questions.into_iter().zip(0..);
                to_pods.extend(with_turns.map(|(question, turn)| ask(question, step * turn, knowledge)));
                to_agents.extend(agents.into_iter().map(|agent| hear(agent, knowledge)));
            }
        }
    }
}

/// In an outage nothing is due, since any address may have passed to another pod.
fn take_due(knowledge: &mut Knowledge) -> (Vec<Question>, Vec<Agent>) {
    let Knowledge { cache, of_pods, of_agents, .. } = knowledge;
    if !cache.is_current() {
        return Default::default();
    }
    let now = Instant::now();
    (of_pods.take_due(now, |pod| is_there(&cache.store, pod)), of_agents.take_due(now))
}

fn is_there(store: &Store, asked: &AskedPod) -> bool {
    store.pod(&Name::new(&asked.namespace, &asked.name)).is_some_and(|pod| {
        !pod.is_gone()
            && pod.status.addresses.contains(&asked.address)
            && (pod.is_ready() == Some(true)) == asked.is_ready
    })
}

async fn ask(mut question: Question, delay: Duration, knowledge: &Mutex<Knowledge>) {
    tokio::time::sleep(delay).await;
    if question.is_whole {
        ask_backends(&PodRoute::Direct, std::slice::from_mut(&mut question.pods), || {}).await;
    } else {
        for transcript in &mut question.pods.transcripts {
            ask_pod(&PodRoute::Direct, transcript).await;
        }
    }
    let namespace = question.pods.backend.service.namespace.clone();
    let mut knowledge = lock(knowledge);
    let news = knowledge.of_pods.note(question, Instant::now());
    knowledge.tell(&namespace, news);
}

async fn hear(agent: Agent, knowledge: &Mutex<Knowledge>) {
    let answer = read_status(agent).await;
    let mut knowledge = lock(knowledge);
    for (namespace, news) in knowledge.of_agents.note(agent, answer) {
        knowledge.tell(&namespace, news);
    }
}
