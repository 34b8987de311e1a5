//! Turns a pattern's structure into instructions for a backtracking matcher.

use std::ops::Range;

use super::syntax::{Assertion, Class, Count, Syntax, Term};

#[derive(Debug)]
pub(super) struct Program {
    pub(super) instructions: Vec<Instruction>,
    pub(super) classes: Vec<Class>,
    /// Two for each group (its start and end), then those that groups and loops work with.
    pub(super) registers: usize,
}

/// Jump targets are positions in the program. Within a lookbehind, matching runs `backward`.
#[derive(Debug)]
pub(super) enum Instruction {
    /// Takes from `min` to `max` characters, as many as it can first.
    Take {
        class: usize,
        min: usize,
        max: usize,
        backward: bool,
    },
    Assert(Assertion),
    /// Goes on, or on failure to the target.
    Fork(usize),
    Jump(usize),
    /// Stores the place in the text in a register.
    Mark(usize),
    Capture {
        group: usize,
        mark: usize,
    },
    Forget {
        groups: Range<usize>,
    },
    Reference {
        groups: Vec<usize>,
        ignore_case: bool,
        backward: bool,
    },
    /// The body follows, and ends with `Match`.
    Look {
        negated: bool,
        next: usize,
    },
    ResetCounter(usize),
    Loop {
        counter: usize,
        count: Count,
        exit: usize,
    },
    EndLoop {
        counter: usize,
        min: usize,
        mark: usize,
        start: usize,
    },
    Match,
}

pub(super) fn compile(syntax: Syntax) -> Program {
    let Syntax { root, classes, groups } = syntax;
    let program = Program { instructions: Vec::new(), classes, registers: 2 * groups.len() };
    let mut compiler = Compiler { program, groups };
    compiler.term(&root, false);
    compiler.emit(Instruction::Match);
    compiler.program
}

struct Compiler {
    program: Program,
    groups: Vec<String>,
}

impl Compiler {
    fn emit(&mut self, instruction: Instruction) {
        self.program.instructions.push(instruction);
    }

    fn next(&self) -> usize {
        self.program.instructions.len()
    }

    /// Leaves room for an instruction whose target is not known yet.
    fn reserve(&mut self) -> usize {
        self.emit(Instruction::Match);
        self.next() - 1
    }

    fn register(&mut self) -> usize {
        self.program.registers += 1;
        self.program.registers - 1
    }

    fn term(&mut self, term: &Term, backward: bool) {
        match term {
            &Term::Class(class) => self.emit(Instruction::Take { class, min: 1, max: 1, backward }),
            &Term::Assert(assertion) => self.emit(Instruction::Assert(assertion)),
            Term::Sequence(terms) if backward => {
                terms.iter().rev().for_each(|t| self.term(t, true))
            }
            Term::Sequence(terms) => terms.iter().for_each(|term| self.term(term, false)),
            Term::Choice(choices) => self.choice(choices, backward),
            Term::Capture(group, body) => {
                let mark = self.register();
                self.emit(Instruction::Mark(mark));
                self.term(body, backward);
                self.emit(Instruction::Capture { group: *group, mark });
            }
            Term::Repeat { body, count, groups } => self.repeat(body, *count, groups, backward),
            &Term::Look { ref body, behind, negated } => {
                let look = self.reserve();
                self.term(body, behind);
                self.emit(Instruction::Match);
                self.program.instructions[look] = Instruction::Look { negated, next: self.next() };
            }
            &Term::Reference { ref target, ignore_case } => {
                let is_target =
                    |&n: &usize| self.groups[n] == *target || target.parse() == Ok(n + 1);
                let groups = (0..self.groups.len()).filter(is_target).collect();
                self.emit(Instruction::Reference { groups, ignore_case, backward });
            }
        }
    }

    fn choice(&mut self, choices: &[Term], backward: bool) {
        match choices {
            [] => {}
            [only] => self.term(only, backward),
            [first, others @ ..] => {
                let fork = self.reserve();
                self.term(first, backward);
                let jump = self.reserve();
                self.program.instructions[fork] = Instruction::Fork(self.next());
                self.choice(others, backward);
                self.program.instructions[jump] = Instruction::Jump(self.next());
            }
        }
    }

    fn repeat(&mut self, body: &Term, count: Count, groups: &Range<usize>, backward: bool) {
        if let (&Term::Class(class), Count { min, max, greedy: true }) = (body, count) {
            return self.emit(Instruction::Take { class, min, max, backward });
        }
        let (counter, mark) = (self.register(), self.register());
        self.emit(Instruction::ResetCounter(counter));
        let start = self.reserve();
        self.emit(Instruction::Mark(mark));
        self.emit(Instruction::Forget { groups: groups.clone() });
        self.term(body, backward);
        self.emit(Instruction::EndLoop { counter, min: count.min, mark, start });
        self.program.instructions[start] = Instruction::Loop { counter, count, exit: self.next() };
    }
}
