//! Calls with several possible targets. The common ones get a test and a direct call each, which may be inlined.

use cortado_runtime::{Class, ClassRef, MethodRef};
use smallvec::{SmallVec, smallvec};

use super::Builder;
use super::calls::{Dispatched, Invocation};
use super::paths::{Outcomes, RARELY};
use super::types::{class_word, common_ancestors};
use crate::ir::{Cond, ObjectStamp, Reason, Target, Value};
use crate::vm::{Receivers, class_id, class_of_id, method_id};

const MOST_GUESSES: usize = 4;
/// The share of the calls that are left which a target needs: if it is inlined, and if only a lookup is saved.
const INLINED_SHARE: f32 = 0.2;
const CALLED_SHARE: f32 = 0.6;
/// A call that has seen more than two classes is likely to see another, unless it has run this often.
const SETTLED_COUNT: f32 = 1000.0;

/// A target, with the classes that were seen to select it and their calls.
struct Guess {
    target: MethodRef,
    classes: SmallVec<[(ClassRef, f32); 2]>,
    count: f32,
}

impl Builder<'_> {
    pub(super) fn dispatch_by_profile(
        &mut self,
        call: Dispatched,
        seen: &Receivers,
        invocation: &Invocation,
    ) -> Outcomes {
        let receiver = invocation.args[0];
        let (mut guesses, mut remaining) = self.guesses(call, receiver, seen);
        let (few, all) = (seen.classes.len() <= 2, guesses.len());
        let is_settled =
            seen.others == 0 && (few || remaining >= SETTLED_COUNT) && self.may_trust_profile(Reason::TypeProfile);
        if !is_settled || all > 2 {
            self.keep_worthwhile(&mut guesses, remaining, call.named.is_interface());
        }
        let is_complete = is_settled && guesses.len() == all;
        let mut outcomes = Outcomes::new();
        for (position, guess) in guesses.iter().enumerate() {
            let share = (!is_complete || position + 1 < all).then_some(guess.count / remaining);
            let misses = self.test_guess(call, receiver, guess, share);
            self.s.assume_object(receiver, ObjectStamp::of(class_id(guess.target.holder())));
            outcomes.extend(self.invoke_direct(guess.target, invocation));
            if misses.is_empty() {
                return outcomes;
            }
            self.join(&misses);
            remaining = (remaining - guess.count).max(1.0);
        }
        if call.named.is_interface() && call.named != call.method.holder() {
            self.require_instance(receiver, call.named);
        }
        let id = method_id(call.method);
        let target = if call.method.holder().is_interface() { Target::Interface(id) } else { Target::Virtual(id) };
        outcomes.extend(self.emit_call(target, Some(call.method), invocation));
        outcomes
    }

    /// The targets that this receiver may have, from the commonest, and the count of the calls that it may stand for.
    fn guesses(&self, call: Dispatched, receiver: Value, seen: &Receivers) -> (SmallVec<[Guess; 2]>, f32) {
        let known = self.s.stamp(receiver).class.map(class_of_id);
        let fits = |class: ClassRef| class.is_subtype_of(call.named) && known.is_none_or(|it| class.is_subtype_of(it));
        let (mut guesses, mut total) = (SmallVec::<[Guess; 2]>::new(), seen.others as f32);
        for &(class, count) in seen.classes.iter().filter(|(class, _)| fits(class)) {
            let (Some(target), count) = (class.try_select(call.method), count as f32) else { continue };
            total += count;
            match guesses.iter_mut().find(|guess| guess.target == target) {
                Some(guess) => {
                    guess.classes.push((class, count));
                    guess.count += count;
                }
                None => guesses.push(Guess { target, classes: smallvec![(class, count)], count }),
            }
        }
        guesses.sort_by(|a, b| b.count.total_cmp(&a.count));
        (guesses, total)
    }

    fn keep_worthwhile(&self, guesses: &mut SmallVec<[Guess; 2]>, total: f32, is_interface: bool) {
        let (mut remaining, mut room) = (total, if self.is_busy() { MOST_GUESSES } else { 2 });
        guesses.retain(|guess| {
            let share = guess.count / remaining;
            let is_kept = room > 0
                && (is_interface && share >= CALLED_SHARE
                    || share >= INLINED_SHARE && self.is_inlinable(guess.target, guess.count / total));
            if is_kept {
                (remaining, room) = (remaining - guess.count, room - 1);
            }
            is_kept
        });
    }

    /// Goes on where the receiver selects the target, and gives the other paths. Without a `share` those deoptimize.
    fn test_guess(&mut self, call: Dispatched, receiver: Value, guess: &Guess, share: Option<f32>) -> Outcomes {
        let class = self.class_of(receiver);
        // Classes that share a method suggest that others do too, and one test for all is easier to predict.
        let is_shared = guess.classes.len() > 1;
        let is_virtual = !call.named.is_interface() && !call.method.holder().is_interface();
        if let Some(index) = call.method.vtable_index().filter(|_| is_shared && is_virtual) {
            return self.pass_if_in_vtable(class, index, guess.target, share);
        }
        let (seen, holder) = (guess.classes.iter().map(|&(class, _)| class), guess.target.holder());
        let bases = common_ancestors(seen).filter(|_| is_shared && !holder.is_interface());
        if let Some(base) = bases.take_while(|it| it.is_subtype_of(call.named) && it.is_subtype_of(holder)).last() {
            let (derives, zero) = (self.is_instance(receiver, class_id(base)), self.s.graph.int(0));
            let mut misses = self.pass_if((Cond::Ne, derives, zero), share);
            if let Some(index) = guess.target.vtable_index().filter(|_| !self.vm.is_never_overridden(guess.target)) {
                misses.extend(self.pass_if_in_vtable(class, index, guess.target, share.map(f32::sqrt)));
            }
            return misses;
        }
        let (mut hits, mut remaining) = (Outcomes::new(), guess.count / share.unwrap_or(1.0));
        for (position, &(seen, count)) in guess.classes.iter().enumerate() {
            let expected = self.s.class_constant(class_id(seen));
            let is_open = share.is_some() || position + 1 < guess.classes.len();
            let misses = self.pass_if((Cond::Eq, class, expected), is_open.then_some(count / remaining));
            hits.extend(self.outcome(Value::NONE));
            self.join(&misses);
            remaining = (remaining - count).max(1.0);
        }
        let misses = self.outcome(Value::NONE);
        self.join(&hits);
        misses
    }

    fn pass_if_in_vtable(&mut self, class: Value, index: u32, target: MethodRef, share: Option<f32>) -> Outcomes {
        let entry = self.s.load(class_word(Class::VTABLE_OFFSET + index as usize * size_of::<u32>()), &[class]);
        let target = self.s.graph.address(target.address());
        self.pass_if((Cond::Eq, entry, target), share)
    }

    /// Goes on where the condition holds, and gives the other path. Without a `share` that deoptimizes.
    pub(super) fn pass_if(&mut self, (cond, a, b): (Cond, Value, Value), share: Option<f32>) -> Outcomes {
        let Some(share) = share else {
            self.guard(cond, a, b, Reason::TypeProfile);
            return Outcomes::new();
        };
        let [hit, miss] = self.fork(cond, a, b, share.min(1.0 - RARELY));
        self.resume(miss);
        let misses = self.outcome(Value::NONE);
        self.resume(hit);
        misses
    }
}
