//! Switches, as tests of the likeliest cases, jump tables for dense runs, and binary search for the rest.

use cortado_classfile::Bci;

use super::Builder;
use super::branches::MATURE_COUNT;
use crate::ir::{Binary, Cond, Op, Reason, Value};

/// A case with this share of what is left is tested before all others.
const DOMINANT_SHARE: f32 = 0.55;
const FEWEST_TABLE_RUNS: usize = 5;
const MOST_ENTRIES_PER_RUN: i64 = 8;
const LARGEST_TABLE: i64 = 4096;

/// Consecutive keys with one target, which is `None` if they have never been seen.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    target: Option<Bci>,
    weight: f32,
}

fn weight(runs: &[Run]) -> f32 {
    runs.iter().map(|run| run.weight).sum()
}

impl Builder<'_> {
    pub(super) fn switch(&mut self) {
        let key = self.pop();
        let range = self.s.range(key);
        let mut runs = self.runs();
        runs.retain(|run| run.high >= range.low && run.low <= range.high);
        if range.as_point().is_some() {
            let switch = self.scope.instruction.switch();
            let case = switch.cases().find(|&(case, _)| i64::from(case) == range.low);
            return self.go_to(case.map_or(switch.default(), |(_, target)| target));
        }
        self.search(key, &runs);
    }

    /// Runs that cover all of `int`, in ascending order.
    fn runs(&self) -> Vec<Run> {
        let switch = self.scope.instruction.switch();
        let counts: Vec<u32> = match self.scope.profile {
            Some(profile) => profile.switch(self.bci()).collect(),
            None => vec![0; 1 + switch.cases().len()],
        };
        let targets = || std::iter::once(switch.default()).chain(switch.cases().map(|(_, target)| target));
        let seen: rustc_hash::FxHashSet<Bci> = targets().zip(&counts).filter(|it| *it.1 > 0).map(|it| it.0).collect();
        // The more targets there are, the likelier it is that a new one turns up.
        let total = counts.iter().map(|&count| u64::from(count)).sum::<u64>();
        let is_mature = total >= u64::from(MATURE_COUNT) * (seen.len() as u64).pow(2).max(1);
        let prunes = is_mature && self.may_trust_profile(Reason::Unreached);
        let mut runs: Vec<Run> = Vec::new();
        let mut add = |low: i64, high: i64, target: Bci, count: f32| {
            let (target, weight) = (Some(target).filter(|it| !prunes || seen.contains(it)), count + 0.01);
            match runs.last_mut() {
                _ if low > high => {}
                Some(last) if last.target == target => (last.high, last.weight) = (high, last.weight + weight),
                _ => runs.push(Run { low, high, target, weight }),
            }
        };
        let gaps = 2 + switch.cases().zip(switch.cases().skip(1)).filter(|(a, b)| a.0 + 1 != b.0).count();
        let (mut next, per_gap) = (i64::from(i32::MIN), counts[0] as f32 / gaps as f32);
        for ((case, target), &count) in switch.cases().zip(&counts[1..]) {
            add(next, i64::from(case) - 1, switch.default(), per_gap);
            add(case.into(), case.into(), target, count as f32);
            next = i64::from(case) + 1;
        }
        add(next, i32::MAX.into(), switch.default(), per_gap);
        runs
    }

    fn take_run(&mut self, target: Option<Bci>) {
        match target {
            Some(target) => self.go_to(target),
            None => self.deopt(Reason::Unreached),
        }
    }

    /// Forks on whether `key` is within `low..=high`, and gives the key's distance from `low`.
    fn fork_on_span(
        &mut self,
        key: Value,
        low: i64,
        high: i64,
        probability: f32,
    ) -> (Value, [Option<crate::ir::Block>; 2]) {
        if low == high {
            let case = self.s.graph.int(low as i32);
            return (key, self.fork(Cond::Eq, key, case, probability));
        }
        let (distance, last) = (self.s.binary_const(Binary::Sub, key, low), self.s.graph.int((high - low) as i32));
        (distance, self.fork(Cond::Ule, distance, last, probability))
    }

    /// Dispatches on a key that is in one of `runs`.
    fn search(&mut self, key: Value, runs: &[Run]) {
        if runs.iter().all(|run| run.target == runs[0].target) {
            return self.take_run(runs[0].target);
        }
        let total = weight(runs);
        let is_lone = |run: &Run| runs.len() <= 3 && run.low == run.high;
        if let Some(first) = runs.iter().position(|run| run.weight > total * DOMINANT_SHARE || is_lone(run)) {
            let [hit, miss] = self.fork_on_span(key, runs[first].low, runs[first].high, runs[first].weight / total).1;
            if self.resume(hit) {
                self.take_run(runs[first].target);
            }
            if self.resume(miss) {
                self.search(key, &[&runs[..first], &runs[first + 1..]].concat());
            }
            return;
        }
        let inner = &runs[1..runs.len().max(2) - 1];
        let entries = inner.first().zip(inner.last()).map_or(0, |(first, last)| last.high - first.low + 1);
        if inner.len() >= FEWEST_TABLE_RUNS && entries <= (inner.len() as i64 * MOST_ENTRIES_PER_RUN).min(LARGEST_TABLE)
        {
            let (index, [inside, outside]) =
                self.fork_on_span(key, inner[0].low, inner[inner.len() - 1].high, weight(inner) / total);
            if self.resume(inside) {
                self.jump_through_table(index, inner);
            }
            if self.resume(outside) {
                self.search(key, &[runs[0], runs[runs.len() - 1]]);
            }
            return;
        }
        let (below, above) = runs.split_at(runs.len() / 2);
        let pivot = self.s.graph.int(above[0].low as i32);
        for (block, half) in self.fork(Cond::Lt, key, pivot, weight(below) / total).into_iter().zip([below, above]) {
            if self.resume(block) {
                self.search(key, half);
            }
        }
    }

    fn jump_through_table(&mut self, index: Value, runs: &[Run]) {
        let (mut targets, mut probabilities, mut table) = (Vec::new(), Vec::new(), Vec::new());
        let total = weight(runs);
        for run in runs {
            let position = targets.iter().position(|&target| target == run.target).unwrap_or_else(|| {
                targets.push(run.target);
                probabilities.push(0.0);
                targets.len() - 1
            });
            probabilities[position] += run.weight / total;
            // This also fills the gap of a case that was tested before, and cannot come here.
            table.resize((run.high - runs[0].low + 1) as usize, position as u32);
        }
        self.s.graph.jump_tables.push(table);
        let op = Op::Switch(self.s.graph.jump_tables.len() as u32 - 1);
        for (block, target) in self.fan_out(op, &[index], &probabilities).into_iter().zip(targets) {
            self.s.resume(block);
            self.take_run(target);
        }
    }
}
