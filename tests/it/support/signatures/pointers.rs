//! Random functions that take pointers, lists and buffers, and what captures and a script should find there.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::{RandomProgram, Sample, Shape, Type, agrees, spelling};

/// What `--capture-bytes` is by default.
const COUNTED_BYTES: usize = 64;

/// A program, and how to trace it.
pub struct PointerProgram {
    pub program: RandomProgram,
    /// One for each `--capture`.
    pub captures: Vec<String>,
    /// A function, a clause that prints an integer that is also captured there, and that line.
    clauses: Vec<[String; 3]>,
}

/// One function as it is put together. Index 0 of a pair is for the entry, and 1 for the return.
#[derive(Default)]
struct Draft {
    parameters: Vec<String>,
    arguments: Vec<String>,
    /// What the caller declares, and what the function does.
    locals: String,
    body: String,
    captured: [Map<String, Value>; 2],
    /// The expressions among those that a script can print.
    integers: [Vec<String>; 2],
}

impl Draft {
    fn pass(&mut self, parameter: String, argument: String) {
        self.parameters.push(parameter);
        self.arguments.push(argument);
    }
}

impl PointerProgram {
    pub fn new(seed: u64, functions: usize) -> Self {
        let mut this = Self {
            program: RandomProgram::with_types(seed),
            captures: Vec::new(),
            clauses: Vec::new(),
        };
        (0..functions).for_each(|index| this.add_function(index));
        this.program.main += "  printf(\"%u\\n\", (unsigned)hash);\n  return 0;\n}\n";
        this
    }

    fn add_function(&mut self, index: usize) {
        let (program, mut draft) = (&mut self.program, Draft::default());
        let (name, result) = (format!("random_{index}"), program.random.below(4));
        for at in 0..=program.random.below(4) {
            // These push the pointers out of the registers.
            for filler in 0..program.random.below(4) {
                let ty = ["uint32_t", "int8_t", "int", "short", "double", "uint64_t"]
                    [program.random.below(6)];
                draft.pass(format!("{ty} f{at}_{filler}"), "1".into());
                write!(draft.body, "MIX(f{at}_{filler} != 0); ").unwrap();
            }
            let (ty, pointer) = (program.pointee(), format!("p{at}"));
            match program.random.below(6) {
                0 => program.add_pointer(&mut draft, ty, &pointer),
                1 => program.add_list(&mut draft, ty, &pointer),
                2 => program.add_buffer(&mut draft, ty, &pointer),
                3 => program.add_output(&mut draft, ty, &pointer),
                4 => program.add_filled_buffer(&mut draft, ty, &pointer, result),
                _ => program.add_global(&mut draft, ty, &format!("g{index}_{at}")),
            }
        }
        draft.pass("int last".into(), "0".into());
        let declaration = format!("int {name}({})", draft.parameters.join(", "));
        let (locals, body, arguments) = (&draft.locals, &draft.body, draft.arguments.join(", "));
        writeln!(program.header, "{declaration};").unwrap();
        writeln!(
            program.functions,
            "APART {declaration} {{ {body}return {result} + last; }}"
        )
        .unwrap();
        writeln!(program.main, "  {{ {locals}MIX({name}({arguments})); }}").unwrap();

        let ends = [("entry", "entry"), ("return", "exit")].into_iter();
        for ((point, kind), (captured, integers)) in
            ends.zip(draft.captured.into_iter().zip(draft.integers))
        {
            let expressions: Vec<_> = captured.keys().map(String::as_str).collect();
            if !expressions.is_empty() {
                self.captures
                    .push(format!("{name}:{point}({})", expressions.join(", ")));
            }
            // A shim that a script names is another shim, so some are left to the captures.
            for expression in integers.iter().filter(|_| !index.is_multiple_of(3)) {
                let value = &captured[expression];
                let value = value.as_i64().or(value.as_u64().map(|it| it as i64));
                let clause = format!(":{name}:{point} {{ print {expression} }}\n");
                self.clauses
                    .push([name.clone(), clause, format!("{}\n", value.unwrap_or(0))]);
            }
            program
                .expected
                .push(json!({"kind": kind, "name": name, "captured": captured}));
        }
    }

    /// A script for the functions that are not `doubted`, and what it prints.
    pub fn script(&self, doubted: &[&str]) -> (String, String) {
        let sure = self
            .clauses
            .iter()
            .filter(|[name, ..]| !doubted.contains(&name.as_str()));
        sure.map(|[_, clause, line]| (clause.as_str(), line.as_str()))
            .unzip()
    }

    /// Requires each capture with its value, or null if a patch has `doubted` its function's arguments.
    /// A long buffer may be cut, if it says so.
    #[track_caller]
    pub fn assert_captured(&self, events: &[Value], doubted: &[&str], context: &str) {
        let events: Vec<_> = events.iter().filter(|it| it["provider"] == "fbt").collect();
        assert_eq!(events.len(), self.program.expected.len(), "{context}");
        for (event, expected) in events.into_iter().zip(&self.program.expected) {
            let mut expected = expected.clone();
            for cut in event["captured_cut"].as_array().into_iter().flatten() {
                let key = cut.as_str().unwrap();
                let kept = event["captured"][key].as_array().unwrap().len();
                let elements = expected["captured"][key].as_array_mut().unwrap();
                assert!((1..elements.len()).contains(&kept), "{context}: {event}");
                elements.truncate(kept);
            }
            if doubted.iter().any(|&name| event["name"] == name) {
                let captured = expected["captured"].as_object_mut().unwrap();
                captured.retain(|key, _| !event["captured"][key].is_null());
            }
            let mut keys = expected["captured"].as_object().unwrap().keys();
            assert!(
                agrees(event, &expected) && keys.all(|key| event["captured"].get(key).is_some()),
                "{context}\nrecorded {event}\nexpected {expected}\n{}",
                self.program.header
            );
        }
    }
}

impl RandomProgram {
    /// Captures the value that `whole` names, and some part of it.
    fn capture(&mut self, draft: &mut Draft, end: usize, whole: &str, mut ty: Type, value: &Value) {
        let (mut path, mut part, mut shape) = (whole.to_owned(), value, Shape::One);
        draft.captured[end].insert(path.clone(), value.clone());
        while let Type::Aggregate(index) = ty {
            if let Shape::Array(count) = shape {
                let at = self.random.below(count);
                (path, part) = (format!("{path}[{at}]"), &part[at]);
            }
            let members = self.live_members(index);
            let at = self.random.below(members.len());
            path = match path.strip_prefix('*') {
                Some(pointer) => format!("{pointer}->m{at}"),
                None => format!("{path}.m{at}"),
            };
            (part, (ty, shape)) = (&part[format!("m{at}")], members[at]);
        }
        if matches!(
            (ty, shape),
            (Type::Integer { .. }, Shape::One | Shape::Bits(_))
        ) {
            draft.integers[end].push(path.clone());
        }
        draft.captured[end].insert(path, part.clone());
    }

    /// Most are structs or integers, which leave a script something to print.
    fn pointee(&mut self) -> Type {
        match self.any_type() {
            Type::Float | Type::Double => self.any_type(),
            ty => ty,
        }
    }

    /// On the stack, or among the constants.
    fn storage(&mut self) -> &'static str {
        ["", "static "][self.random.below(2)]
    }

    fn add_pointer(&mut self, draft: &mut Draft, ty: Type, pointer: &str) {
        let (name, storage, Sample(text, value)) = (spelling(ty), self.storage(), self.sample(ty));
        let is_null = self.random.below(6) == 0;
        write!(draft.locals, "{storage}{name} const {pointer} = {text}; ").unwrap();
        write!(
            draft.body,
            "if ({pointer}) {{ {}}} ",
            self.mix(ty, &format!("(*{pointer})"))
        )
        .unwrap();
        let argument = if is_null {
            "0".into()
        } else {
            format!("&{pointer}")
        };
        draft.pass(format!("{name} const *{pointer}"), argument);
        let value = if is_null { Value::Null } else { value };
        self.capture(draft, 0, &format!("*{pointer}"), ty, &value);
    }

    fn add_list(&mut self, draft: &mut Draft, ty: Type, pointer: &str) {
        let node = format!("struct node{}", self.header.len());
        writeln!(
            self.header,
            "{node} {{ char tag; {} value; {node} *next; }};",
            spelling(ty)
        )
        .unwrap();
        let (Sample(first, _), Sample(second, value)) = (self.sample(ty), self.sample(ty));
        write!(
            draft.locals,
            "{node} {pointer}[2] = {{{{1, {first}, {pointer} + 1}}, {{2, {second}, 0}}}}; "
        )
        .unwrap();
        draft.body += &self.mix(ty, &format!("{pointer}->next->value"));
        draft.pass(format!("{node} *{pointer}"), pointer.into());
        self.capture(draft, 0, &format!("{pointer}->next->value"), ty, &value);
        draft.captured[0].insert(format!("{pointer}->next->next->tag"), Value::Null);
    }

    fn add_buffer(&mut self, draft: &mut Draft, ty: Type, pointer: &str) {
        let count = self.random.below(if matches!(ty, Type::Integer { .. }) {
            COUNTED_BYTES + 16
        } else {
            6
        });
        let Sample(text, mut values) = self.sample_member(ty, Shape::Array(count + 1));
        values.as_array_mut().unwrap().pop();
        let (name, storage) = (spelling(ty), self.storage());
        write!(draft.locals, "{storage}{name} const {pointer}[] = {text}; ").unwrap();
        write!(
            draft.body,
            "{}MIX({pointer}_count); ",
            self.mix(ty, &format!("{pointer}[{pointer}_count]"))
        )
        .unwrap();
        draft.pass(format!("{name} const *{pointer}"), pointer.into());
        let counter = ["uint8_t", "int16_t", "unsigned", "uint64_t"][self.random.below(4)];
        draft.pass(format!("{counter} {pointer}_count"), count.to_string());
        draft.captured[0].insert(format!("{pointer}[{pointer}_count]"), values);
    }

    fn add_output(&mut self, draft: &mut Draft, ty: Type, pointer: &str) {
        let (name, Sample(before, old), Sample(after, new)) =
            (spelling(ty), self.sample(ty), self.literal(ty));
        write!(draft.locals, "{name} {pointer} = {before}; ").unwrap();
        write!(draft.body, "*{pointer} = {after}; ").unwrap();
        draft.pass(format!("{name} *{pointer}"), format!("&{pointer}"));
        for (end, value) in [old, new].iter().enumerate() {
            self.capture(draft, end, &format!("*{pointer}"), ty, value);
        }
    }

    fn add_filled_buffer(&mut self, draft: &mut Draft, ty: Type, pointer: &str, count: usize) {
        let name = spelling(ty);
        write!(draft.locals, "{name} {pointer}[4]; ").unwrap();
        let values = (0..count).map(|_| {
            let Sample(text, value) = self.literal(ty);
            write!(draft.body, "*{pointer}++ = {text}; ").unwrap();
            value
        });
        let values = values.collect();
        write!(draft.body, "MIX({pointer} != 0); ").unwrap();
        draft.pass(format!("{name} *{pointer}"), pointer.into());
        draft.captured[1].insert(format!("{pointer}[retval]"), values);
    }

    fn add_global(&mut self, draft: &mut Draft, ty: Type, global: &str) {
        let (Sample(before, old), Sample(after, new)) = (self.sample(ty), self.literal(ty));
        writeln!(self.functions, "{} {global} = {before};", spelling(ty)).unwrap();
        write!(draft.body, "{global} = {after}; ").unwrap();
        for (end, value) in [old, new].iter().enumerate() {
            self.capture(draft, end, global, ty, value);
        }
    }
}
