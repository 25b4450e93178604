//! One clause as the body of a C function, in the steps that `query::host::machine` takes.
//!
//! Whatever has an effect, or depends on one, becomes a statement. So the C expressions that are
//! left can be evaluated in any order.

use serde::Serialize;
use trace_buffer::table::{Column, Kind, Statistic};

use crate::generate::templates::c_string;
use crate::plan::script::PlannedScript;
use crate::query::arithmetic::{Binary, Integer, Unary};
use crate::query::script::{
    Builtin, Clause, Item, Number, Row, Statement, Table, Text, Type, Value,
};

/// A longer expression is given a name, which also keeps within a compiler's limit on nesting.
const LONGEST_EXPRESSION: usize = 72;

#[derive(Serialize)]
pub struct Body {
    declarations: Vec<String>,
    lines: Vec<String>,
}

/// `BEGIN` prints on the host, so the target leaves its prints out.
pub fn render(plan: &PlannedScript, clause: &Clause, is_begin: bool) -> Body {
    let mut writer = Writer {
        plan,
        clause,
        is_begin,
        declarations: Vec::new(),
        lines: Vec::new(),
        key_words: 0,
    };
    let enter = "if (!tld_enter(event)) return;";
    if clause.predicate_has_state {
        writer.line(enter);
    }
    if let Some(predicate) = &clause.predicate {
        let holds = writer.number(predicate);
        writer.line(format!("if (tld_not({holds})) return;"));
    }
    if !clause.predicate_has_state {
        writer.line(enter);
    }
    writer.block(&clause.body);
    if writer.key_words > 0 {
        let key = format!("uint32_t key[{}];", writer.key_words);
        writer.declarations.push(key);
    }
    Body {
        declarations: writer.declarations,
        lines: writer.lines,
    }
}

pub fn wrap(ty: Integer, value: String) -> String {
    match ty.bits {
        64 => value,
        bits => format!("tld_{}{bits}({value})", if ty.signed { 's' } else { 'u' }),
    }
}

fn sign(ty: Integer) -> &'static str {
    if ty.signed { "signed" } else { "unsigned" }
}

pub fn binary(operator: Binary, ty: Integer, a: &str, b: &str) -> String {
    let sign = sign(ty);
    let plain = || format!("({a} {} {b})", operator.symbol());
    match operator {
        Binary::Add | Binary::Subtract => wrap(ty, plain()),
        Binary::And | Binary::Xor | Binary::Or => plain(),
        Binary::Multiply => wrap(ty, format!("tld_multiply({a}, {b})")),
        Binary::Divide => wrap(ty, format!("tld_divide_{sign}({a}, {b})")),
        Binary::Remainder => format!("tld_remainder_{sign}({a}, {b})"),
        Binary::ShiftLeft => wrap(ty, format!("tld_shift_left({a}, {b})")),
        Binary::ShiftRight => format!("tld_shift_right_{sign}({a}, {b})"),
        Binary::Less => format!("tld_less_{sign}({a}, {b})"),
        Binary::Greater => format!("tld_less_{sign}({b}, {a})"),
        Binary::LessOrEqual => format!("tld_not(tld_less_{sign}({b}, {a}))"),
        Binary::GreaterOrEqual => format!("tld_not(tld_less_{sign}({a}, {b}))"),
        Binary::Equal => format!("tld_equal({a}, {b})"),
        Binary::NotEqual => format!("tld_not(tld_equal({a}, {b}))"),
    }
}

fn builtin(builtin: Builtin) -> &'static str {
    match builtin {
        Builtin::Time => "event->time",
        Builtin::Duration => "event->duration",
        Builtin::Cpu => "tld_u32(event->context[0] >> 16 & TLD_CPU_BITS)",
        Builtin::Interrupt => "tld_u32(event->context[0] >> 31)",
        Builtin::Task => "tld_u32(event->context[1])",
        Builtin::Priority => "tld_u32(event->context[2])",
        Builtin::RealPriority => "tld_u32(event->context[3])",
    }
}

struct Writer<'a> {
    plan: &'a PlannedScript,
    clause: &'a Clause,
    is_begin: bool,
    declarations: Vec<String>,
    lines: Vec<String>,
    /// The longest key so far. One buffer serves them all, since it is filled just before its use.
    key_words: u32,
}

impl<'a> Writer<'a> {
    fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    /// Declares a variable. `{}` in the declaration stands for its name.
    fn declare(&mut self, declaration: &str) -> String {
        let name = format!("t{}", self.declarations.len());
        self.declarations.push(declaration.replace("{}", &name));
        name
    }

    fn buffer(&mut self, words: u32) -> String {
        self.declare(&format!("uint32_t {{}}[{words}];"))
    }

    fn keep(&mut self, value: &str) -> String {
        let name = self.declare("uint64_t {};");
        self.line(format!("{name} = {value};"));
        name
    }

    /// The lines that `write` adds, indented and kept aside.
    fn aside<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> (Vec<String>, T) {
        let start = self.lines.len();
        let result = write(self);
        let lines = self.lines.drain(start..).map(|line| format!("  {line}"));
        (lines.collect(), result)
    }

    fn branch(&mut self, condition: &str, then: Vec<String>, otherwise: Vec<String>) {
        self.line(format!("if ({condition} != 0) {{"));
        self.lines.extend(then);
        if !otherwise.is_empty() {
            self.line("} else {");
            self.lines.extend(otherwise);
        }
        self.line("}");
    }

    fn choose<T>(
        &mut self,
        declaration: &str,
        condition: &Number,
        choices: [&T; 2],
        render: fn(&mut Self, &T) -> String,
    ) -> String {
        let condition = self.number(condition);
        let [(mut then, a), (mut otherwise, b)] =
            choices.map(|choice| self.aside(|writer| render(writer, choice)));
        if then.is_empty() && otherwise.is_empty() {
            return format!("({condition} != 0 ? {a} : {b})");
        }
        let name = self.declare(declaration);
        then.push(format!("  {name} = {a};"));
        otherwise.push(format!("  {name} = {b};"));
        self.branch(&condition, then, otherwise);
        name
    }

    fn block(&mut self, block: &[Statement]) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Evaluate(value) => {
                let value = self.value(value);
                self.line(format!("(void){value};"));
            }
            Statement::StoreText(row, text) => {
                let (keys, text) = (self.values(&row.keys), self.text(text));
                let words = self.table(row).value.words;
                let (place, buffer) = (self.place(row, &keys), self.buffer(words));
                self.line(format!("tld_pack_text({buffer}, {words}, {text});"));
                self.line(format!("tld_set_text({place}, {buffer});"));
            }
            Statement::Add(row, point) => self.add(row, point),
            Statement::Delete(row) => {
                let place = self.row(row);
                self.line(format!("tld_delete({place});"));
            }
            Statement::Print(index, values) => self.print(*index, values),
            Statement::If(condition, then, otherwise) => {
                let condition = self.number(condition);
                let (then, ()) = self.aside(|writer| writer.block(then));
                let (otherwise, ()) = self.aside(|writer| writer.block(otherwise));
                self.branch(&condition, then, otherwise);
            }
            Statement::Start => self.line("tld_start_recording(event);"),
            Statement::Stop => self.line("event->stops = 1;"),
            Statement::Exit => {
                self.line("TLD_WORD(TLD_FLAGS) |= TLD_EXITED;");
                self.line("return;");
            }
        }
    }

    fn add(&mut self, row: &Row, point: &Number) {
        let (keys, point) = (self.values(&row.keys), self.number(point));
        let (table, place) = (self.table(row), self.place(row, &keys));
        let is_signed = table.value.kind == Kind::Signed;
        let extreme = |flip: u64| {
            let flip = flip ^ u64::from(is_signed) << 63;
            format!("tld_extreme({place}, {point}, UINT64_C({flip:#x}));")
        };
        self.line(match table.statistic {
            Statistic::Minimum => extreme(!0),
            Statistic::Maximum => extreme(0),
            Statistic::Average | Statistic::Deviation => {
                format!("tld_moments({place}, {point}, {});", u8::from(is_signed))
            }
            _ => format!("tld_sum({place}, {point});"),
        });
    }

    fn print(&mut self, index: usize, values: &[Value]) {
        let values = self.values(values);
        let (code, most_words) = self.plan.print_record(index);
        let record = self.buffer(most_words.max(1));
        let (mut words, mut texts) = (0, Vec::new());
        for (item, value) in self.plan.script.prints[index].items.iter().zip(values) {
            let to = format!("{record}[{words}]");
            let (line, length) = match *item {
                Item::Literal(_) => continue,
                Item::Probe => (format!("{to} = event->site;"), 1),
                Item::Computed(Type::Text(longest)) => {
                    texts.push((value, longest));
                    continue;
                }
                Item::Computed(ty) if ty.integer().bits == 64 => {
                    (format!("tld_lay_number(&{to}, {value});"), 2)
                }
                Item::Computed(_) => (format!("{to} = (uint32_t){value};"), 1),
            };
            self.line(line);
            words += length;
        }
        let count = self.keep(&words.to_string());
        for (text, longest) in texts {
            let capture = format!("__tld_capture_text({record} + {count}, {text}, {longest})");
            self.line(format!("{count} += {capture};"));
        }
        self.line(match self.is_begin {
            true => format!("(void){record}, (void){count}; /* The host prints this. */"),
            false if most_words == 0 => {
                format!("(void){record}, tld_print(event, {code}, NULL, {count});")
            }
            false => format!("tld_print(event, {code}, {record}, {count});"),
        });
    }

    fn table(&self, row: &Row) -> &'a Table {
        &self.plan.script.tables[row.table]
    }

    /// Fills in the key, and gives the arguments that name the row.
    fn place(&mut self, row: &Row, keys: &[String]) -> String {
        let mut at = 0;
        for (key, Column { kind, words }) in keys.iter().zip(&self.table(row).keys) {
            self.line(match kind {
                Kind::Text => format!("tld_pack_text(key + {at}, {words}, {key});"),
                _ => format!("tld_pack_number(key + {at}, {key});"),
            });
            at += words;
        }
        self.key_words = self.key_words.max(at);
        let key = if at == 0 { "NULL" } else { "key" };
        format!("&tld_tables[{}], {key}", row.table)
    }

    fn row(&mut self, row: &Row) -> String {
        let keys = self.values(&row.keys);
        self.place(row, &keys)
    }

    fn values(&mut self, values: &[Value]) -> Vec<String> {
        values.iter().map(|value| self.value(value)).collect()
    }

    fn value(&mut self, value: &Value) -> String {
        match value {
            Value::Number(number) => self.number(number),
            Value::Text(text) => self.text(text),
        }
    }

    fn number(&mut self, number: &Number) -> String {
        let expression = match number {
            Number::Constant(value) => format!("UINT64_C({})", *value as u64),
            Number::Input(index) if self.clause.inputs[*index].is_in_memory() => {
                self.keep(&format!("tld_read(event, input{index}, NULL)"))
            }
            Number::Input(index) => format!("input{index}"),
            Number::Builtin(which) => builtin(*which).into(),
            Number::Read(row) => {
                let place = self.row(row);
                self.keep(&format!("tld_get({place})"))
            }
            Number::Convert(ty, operand) => wrap(*ty, self.number(operand)),
            Number::Unary(operator, ty, operand) => match (operator, self.number(operand)) {
                (Unary::Plus, operand) => operand,
                (Unary::Negate, operand) => wrap(*ty, format!("(0 - {operand})")),
                (Unary::Complement, operand) => wrap(*ty, format!("~{operand}")),
                (Unary::Not, operand) => format!("tld_not({operand})"),
            },
            Number::Binary(operator, ty, operands) => {
                let left = self.number(&operands[0]);
                binary(*operator, *ty, &left, &self.number(&operands[1]))
            }
            Number::Order(texts) => {
                let left = self.text(&texts[0]);
                format!("tld_order({left}, {})", self.text(&texts[1]))
            }
            Number::Choose(parts) => {
                let [condition, then, otherwise] = &**parts;
                self.choose("uint64_t {};", condition, [then, otherwise], Self::number)
            }
            Number::Sequence(parts) => {
                let first = self.number(&parts[0]);
                self.line(format!("(void){first};"));
                self.number(&parts[1])
            }
            Number::Bucket(ty, operand) => {
                format!("tld_bucket_{}({})", sign(*ty), self.number(operand))
            }
            Number::Assign {
                row,
                operator,
                value,
                gives_old,
            } => self.assign(row, *operator, value, *gives_old),
        };
        match expression.len() {
            ..=LONGEST_EXPRESSION => expression,
            _ => self.keep(&expression),
        }
    }

    fn assign(
        &mut self,
        row: &Row,
        operator: Option<(Binary, Integer)>,
        value: &Number,
        gives_old: bool,
    ) -> String {
        let (keys, mut value) = (self.values(&row.keys), self.number(value));
        let place = self.place(row, &keys);
        let old = operator.map(|(operator, ty)| {
            let old = self.keep(&format!("tld_get({place})"));
            value = self.keep(&binary(operator, ty, &old, &value));
            old
        });
        self.line(format!("tld_set({place}, {value});"));
        old.filter(|_| gives_old).unwrap_or(value)
    }

    fn text(&mut self, text: &Text) -> String {
        match text {
            Text::Literal(text) => c_string(text),
            Text::Probe => "event->probe".into(),
            Text::TaskName => {
                let copy = self.declare("char {}[TLD_LONGEST_NAME + 1];");
                self.line(format!("tld_get_task_name(event, {copy});"));
                copy
            }
            Text::Input(index) => {
                let copy = self.declare("char {}[TLD_LONGEST_TEXT + 1];");
                let text = self.declare("const char *{};");
                self.line(match self.clause.inputs[*index].is_in_memory() {
                    true => format!("{text} = tld_read_string(event, {copy}, input{index});"),
                    false => format!("{text} = tld_string(event, {copy}, text{index});"),
                });
                text
            }
            Text::At(..) => unreachable!("the plan refuses computed addresses"),
            Text::Read(row) => {
                let (place, copy) = (self.row(row), self.buffer(self.table(row).value.words));
                self.line(format!("tld_get_text({place}, {copy});"));
                format!("(const char *){copy}")
            }
            Text::Choose(condition, texts) => {
                self.choose("const char *{};", condition, texts.each_ref(), Self::text)
            }
        }
    }
}
