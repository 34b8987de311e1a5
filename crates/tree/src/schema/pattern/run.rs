//! A backtracking matcher that counts its steps and keeps its stack on the heap.

use super::compile::{Instruction, Program};
use super::syntax::Assertion;

const BASE_STEPS: usize = 5_000_000;
const STEPS_PER_BYTE: usize = 64;
const MAX_FRAMES: usize = 4_000_000;
const UNSET: usize = usize::MAX;

pub(super) fn is_match(program: &Program, text: &str) -> Option<bool> {
    let mut matcher = Matcher {
        program,
        text,
        registers: vec![UNSET; program.registers],
        frames: Vec::new(),
        steps_left: BASE_STEPS + STEPS_PER_BYTE * text.len(),
    };
    let anchored = matches!(
        program.instructions[..],
        [Instruction::Assert(Assertion::Start { multiline: false }), ..]
    );
    let last_start = if anchored { 0 } else { text.len() };
    for start in (0..=last_start).filter(|&start| text.is_char_boundary(start)) {
        if matcher.run(0, start)? {
            return Some(true);
        }
    }
    Some(false)
}

/// What to do on the way back from a failure.
enum Frame {
    Retry {
        next: u32,
        at: usize,
    },
    /// Retry with one character fewer taken, but not past `limit`.
    GiveBack {
        next: u32,
        at: usize,
        limit: usize,
    },
    Restore {
        register: u32,
        value: usize,
    },
}

struct Matcher<'a> {
    program: &'a Program,
    text: &'a str,
    registers: Vec<usize>,
    frames: Vec<Frame>,
    steps_left: usize,
}

impl Matcher<'_> {
    /// Runs to a `Match` or until every choice has failed. `None` means out of budget.
    fn run(&mut self, mut next: usize, mut at: usize) -> Option<bool> {
        let floor = self.frames.len();
        loop {
            self.steps_left = self.steps_left.checked_sub(1)?;
            (self.frames.len() < MAX_FRAMES).then_some(())?;
            let instruction = &self.program.instructions[next];
            next += 1;
            let moved = match *instruction {
                Instruction::Match => return Some(true),
                Instruction::Look { negated, next: after } => {
                    (self.look(next, at)? != negated).then_some((after, at))
                }
                _ => self.step(instruction, next, at),
            };
            match moved.or_else(|| self.backtrack(floor)) {
                Some(state) => (next, at) = state,
                None => return Some(false),
            }
        }
    }

    /// A lookaround keeps what it captured, but is never re-entered.
    fn look(&mut self, body: usize, at: usize) -> Option<bool> {
        let floor = self.frames.len();
        let matched = self.run(body, at)?;
        self.frames.extract_if(floor.., |frame| !matches!(frame, Frame::Restore { .. })).count();
        Some(matched)
    }

    /// The instruction and place to go on from, unless this instruction fails.
    fn step(
        &mut self,
        instruction: &Instruction,
        next: usize,
        at: usize,
    ) -> Option<(usize, usize)> {
        match *instruction {
            Instruction::Take { class, min, max, backward } => {
                let (limit, taken) = self.take(class, at, min, backward);
                (taken == min).then_some(())?;
                let (at, _) = self.take(class, limit, max.saturating_sub(min), backward);
                if at != limit {
                    self.frames.push(Frame::GiveBack { next: next as u32, at, limit });
                }
                return Some((next, at));
            }
            Instruction::Reference { ref groups, ignore_case, backward } => {
                return Some((next, self.reference(groups, at, ignore_case, backward)?));
            }
            Instruction::Assert(assertion) => self.holds(assertion, at).then_some(())?,
            Instruction::Fork(other) => self.frames.push(Frame::Retry { next: other as u32, at }),
            Instruction::Jump(target) => return Some((target, at)),
            Instruction::Mark(register) => self.set(register, at),
            Instruction::Capture { group, mark } => {
                let mark = self.registers[mark];
                self.set(2 * group, mark.min(at));
                self.set(2 * group + 1, mark.max(at));
            }
            Instruction::Forget { ref groups } => {
                groups.clone().for_each(|n| self.set(2 * n, UNSET))
            }
            Instruction::ResetCounter(counter) => self.set(counter, 0),
            Instruction::Loop { counter, count, exit } => {
                let done = self.registers[counter];
                if done >= count.max {
                    return Some((exit, at));
                }
                if done >= count.min {
                    let (first, second) = if count.greedy { (next, exit) } else { (exit, next) };
                    self.frames.push(Frame::Retry { next: second as u32, at });
                    return Some((first, at));
                }
            }
            Instruction::EndLoop { counter, min, mark, start } => {
                // Once the minimum is met, a round that matches nothing does not count.
                let done = self.registers[counter];
                (done < min || self.registers[mark] != at).then_some(())?;
                self.set(counter, done + 1);
                return Some((start, at));
            }
            Instruction::Look { .. } | Instruction::Match => {}
        }
        Some((next, at))
    }

    fn backtrack(&mut self, floor: usize) -> Option<(usize, usize)> {
        while self.frames.len() > floor {
            match self.frames.pop()? {
                Frame::Restore { register, value } => self.registers[register as usize] = value,
                Frame::Retry { next, at } => return Some((next as usize, at)),
                Frame::GiveBack { next, at, limit } => {
                    let at = self.character(at, at > limit)?.1;
                    if at != limit {
                        self.frames.push(Frame::GiveBack { next, at, limit });
                    }
                    return Some((next as usize, at));
                }
            }
        }
        None
    }

    fn set(&mut self, register: usize, value: usize) {
        let value = std::mem::replace(&mut self.registers[register], value);
        self.frames.push(Frame::Restore { register: register as u32, value });
    }

    /// The character next to `at`, and the place on its other side.
    #[inline]
    fn character(&self, at: usize, backward: bool) -> Option<(char, usize)> {
        if backward {
            self.text[..at].chars().next_back().map(|found| (found, at - found.len_utf8()))
        } else {
            self.text[at..].chars().next().map(|found| (found, at + found.len_utf8()))
        }
    }

    /// Passes up to `most` characters of a class. Gives the new place, and how many they were.
    fn take(&mut self, class: usize, mut at: usize, most: usize, backward: bool) -> (usize, usize) {
        let mut taken = 0;
        while taken < most
            && let Some((character, beyond)) = self.character(at, backward)
            && self.program.classes[class].contains(character)
        {
            (at, taken) = (beyond, taken + 1);
        }
        self.steps_left = self.steps_left.saturating_sub(taken);
        (at, taken)
    }

    /// A group that has not matched stands for the empty string.
    fn reference(
        &mut self,
        groups: &[usize],
        at: usize,
        ignore_case: bool,
        backward: bool,
    ) -> Option<usize> {
        let span = |&group: &usize| {
            self.text.get(self.registers[2 * group]..self.registers[2 * group + 1])
        };
        let captured = groups.iter().filter(|&&n| self.registers[2 * n] != UNSET).find_map(span);
        let captured = captured.unwrap_or("");
        self.steps_left = self.steps_left.saturating_sub(captured.len() / 16);
        let start = if backward { at.checked_sub(captured.len())? } else { at };
        let found = self.text.get(start..start + captured.len())?;
        let same =
            found == captured || ignore_case && found.to_lowercase() == captured.to_lowercase();
        same.then_some(if backward { start } else { start + found.len() })
    }

    fn holds(&self, assertion: Assertion, at: usize) -> bool {
        let [before, after] = [true, false].map(|back| self.character(at, back).map(|(c, _)| c));
        let is_edge = |beside: Option<char>, multiline: bool| {
            beside.is_none_or(|c| multiline && matches!(c, '\n' | '\r' | '\u{2028}' | '\u{2029}'))
        };
        match assertion {
            Assertion::Start { multiline } => is_edge(before, multiline),
            Assertion::End { multiline } => is_edge(after, multiline),
            Assertion::WordBoundary { word, negated } => {
                let is_word =
                    |c: Option<char>| c.is_some_and(|c| self.program.classes[word].contains(c));
                (is_word(before) != is_word(after)) != negated
            }
        }
    }
}
