//! Evaluates clauses. `generate::script` renders the same steps as C.

use std::ops::ControlFlow;
use std::rc::Rc;

use trace_buffer::table::{self, number};

use super::output::{Datum, Output};
use super::store::{Rows, halves, packed};
use crate::query::script::{Builtin, Clause, NULL_TEXT, Number, Row, Script, Statement};
use crate::query::script::{Text, Value};

/// What a clause can read of the event that it runs for.
pub trait Firing {
    fn probe(&self) -> Rc<[u8]>;
    fn task_name(&self) -> Rc<[u8]>;
    fn builtin(&self, builtin: Builtin) -> i64;
    fn input(&self, index: usize) -> i64;
    /// The string that an input points to, or else the one at `address`, which is not null.
    fn text(&self, input: Option<usize>, address: u64) -> Rc<[u8]>;
}

pub struct Machine<'a> {
    script: &'a Script,
    pub tables: Vec<Rows>,
    pub output: Output<'a>,
    /// Whether `print` prints.
    pub recording: bool,
    /// `stop()` takes effect once every clause has seen the event.
    pub stopping: bool,
    pub has_exited: bool,
    /// A stack of the keys that are being put together.
    keys: Vec<u32>,
}

impl<'a> Machine<'a> {
    pub fn new(script: &'a Script, output: Output<'a>) -> Self {
        Self {
            script,
            tables: script.tables.iter().map(|_| Rows::default()).collect(),
            output,
            recording: true,
            stopping: false,
            has_exited: false,
            keys: Vec::new(),
        }
    }

    #[inline]
    pub fn run(&mut self, clause: &Clause, firing: &impl Firing) {
        let mut predicate = clause.predicate.iter();
        if !self.has_exited && predicate.all(|test| self.number(test, firing) != 0) {
            self.has_exited = self.block(&clause.body, firing).is_break();
        }
    }

    fn block(&mut self, block: &[Statement], firing: &impl Firing) -> ControlFlow<()> {
        for statement in block {
            match statement {
                Statement::Evaluate(value) => _ = self.value(value, firing),
                Statement::StoreText(row, text) => {
                    let start = self.push_key(row, firing);
                    let text = self.text(text, firing);
                    let table = &self.script.tables[row.table];
                    self.pop_key(row, start, |rows, key| {
                        rows.update(table, key, |value, _| {
                            let words = packed(&text, value.len());
                            value
                                .iter_mut()
                                .zip(words)
                                .for_each(|(to, word)| *to = word);
                        });
                    });
                }
                Statement::Add(row, point) => {
                    let start = self.push_key(row, firing);
                    let point = self.number(point, firing);
                    let table = &self.script.tables[row.table];
                    self.pop_key(row, start, |rows, key| rows.add(table, key, point));
                }
                Statement::Delete(row) => {
                    let start = self.push_key(row, firing);
                    self.pop_key(row, start, Rows::remove);
                }
                Statement::Print(index, values) => {
                    let values = values.iter().map(|value| self.value(value, firing));
                    let values: Vec<_> = values.collect();
                    if self.recording {
                        self.output.print(&self.script.prints[*index], values);
                    }
                }
                Statement::If(condition, then, otherwise) => {
                    let holds = self.number(condition, firing) != 0;
                    self.block(if holds { then } else { otherwise }, firing)?;
                }
                Statement::Start => (self.recording, self.stopping) = (true, false),
                Statement::Stop => self.stopping = true,
                Statement::Exit => return ControlFlow::Break(()),
            }
        }
        ControlFlow::Continue(())
    }

    fn push_key(&mut self, row: &Row, firing: &impl Firing) -> usize {
        let start = self.keys.len();
        for (key, &column) in row.keys.iter().zip(&self.script.tables[row.table].keys) {
            match self.value(key, firing) {
                Datum::Number(number) => self.keys.extend(halves(number)),
                Datum::Text(text) => self.keys.extend(packed(&text, column.words as usize)),
            }
        }
        start
    }

    fn pop_key<T>(
        &mut self,
        row: &Row,
        start: usize,
        act: impl FnOnce(&mut Rows, &[u32]) -> T,
    ) -> T {
        let result = act(&mut self.tables[row.table], &self.keys[start..]);
        self.keys.truncate(start);
        result
    }

    #[inline]
    fn value(&mut self, value: &Value, firing: &impl Firing) -> Datum {
        match value {
            Value::Number(number) => Datum::Number(self.number(number, firing)),
            Value::Text(text) => Datum::Text(self.text(text, firing)),
        }
    }

    fn number(&mut self, expression: &Number, firing: &impl Firing) -> i64 {
        match expression {
            Number::Constant(value) => *value,
            Number::Input(index) => firing.input(*index),
            Number::Builtin(builtin) => firing.builtin(*builtin),
            Number::Read(row) => {
                let start = self.push_key(row, firing);
                self.pop_key(row, start, |rows, key| number(rows.get(key)) as i64)
            }
            Number::Convert(ty, operand) => ty.wrap(self.number(operand, firing)),
            Number::Unary(operator, ty, operand) => {
                operator.apply(*ty, self.number(operand, firing))
            }
            Number::Binary(operator, ty, operands) => {
                let left = self.number(&operands[0], firing);
                operator.apply(*ty, left, self.number(&operands[1], firing))
            }
            Number::Order(texts) => {
                let left = self.text(&texts[0], firing);
                left.cmp(&self.text(&texts[1], firing)) as i64
            }
            Number::Choose(parts) => {
                let holds = self.number(&parts[0], firing) != 0;
                self.number(&parts[if holds { 1 } else { 2 }], firing)
            }
            Number::Sequence(parts) => {
                self.number(&parts[0], firing);
                self.number(&parts[1], firing)
            }
            Number::Bucket(ty, operand) => match self.number(operand, firing) {
                ..0 if ty.signed => 0,
                value => (65 - value.leading_zeros()).into(),
            },
            Number::Assign {
                row,
                operator,
                value,
                gives_old,
            } => {
                let start = self.push_key(row, firing);
                let value = self.number(value, firing);
                let change = |words: &mut [u32], _| {
                    let old = number(words) as i64;
                    let new =
                        operator.map_or(value, |(operator, ty)| operator.apply(ty, old, value));
                    words.copy_from_slice(&halves(new));
                    if *gives_old { old } else { new }
                };
                let table = &self.script.tables[row.table];
                self.pop_key(row, start, |rows, key| rows.update(table, key, change))
            }
        }
    }

    fn text(&mut self, expression: &Text, firing: &impl Firing) -> Rc<[u8]> {
        let pointed_to = |input, address: i64| match address {
            0 => NULL_TEXT.as_bytes().into(),
            _ => firing.text(input, address as u64),
        };
        match expression {
            Text::Literal(text) => text.clone(),
            Text::Probe => firing.probe(),
            Text::TaskName => firing.task_name(),
            Text::Input(index) => pointed_to(Some(*index), firing.input(*index)),
            Text::At(address) => pointed_to(None, self.number(address, firing)),
            Text::Read(row) => {
                let start = self.push_key(row, firing);
                self.pop_key(row, start, |rows, key| {
                    table::bytes(rows.get(key)).collect()
                })
            }
            Text::Choose(condition, texts) => {
                let fails = self.number(condition, firing) == 0;
                self.text(&texts[usize::from(fails)], firing)
            }
        }
    }

    /// Runs the `BEGIN` clauses.
    pub fn begin(&mut self, firing: &impl Firing) {
        for clause in self.script.clauses.iter().filter(|clause| clause.begin) {
            self.run(clause, firing);
        }
        self.recording = !self.script.waits;
    }

    /// Runs the `END` clauses, and prints the tables.
    pub fn end(&mut self, firing: &impl Firing) {
        (self.recording, self.has_exited) = (true, false);
        for clause in self.script.clauses.iter().filter(|clause| clause.end) {
            self.run(clause, firing);
        }
        for (table, rows) in self.script.tables.iter().zip(&self.tables) {
            if table.is_shown() {
                self.output.table(table, &rows.sorted(table));
            }
        }
    }
}
