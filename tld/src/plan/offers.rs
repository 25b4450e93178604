//! What a patch would record at each address that is asked for.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::gap::{Extent, Gap};
use super::unpatchable::Hindrances;
use super::wanted::Wanted;
use crate::abi::{Source, TypeTable};
use crate::error::Result;
use crate::patch::{Reach, Survey};
use crate::program::{Binding, Described, Located, Program, Startup, Transfer};
use crate::select::Point;

/// One address, with all the wanted functions that are there.
pub struct Offer<'w> {
    /// The one whose name the probe takes is first.
    pub functions: Vec<&'w Wanted<'w>>,
    /// Why the patch would lack the exits, or everything.
    pub limit: Option<Gap>,
    pub described: Described,
    /// It may end in a jump to a function that is not traced, and so have no result or duration.
    pub loses_tail: bool,
}

#[derive(Default)]
pub struct Offers<'w> {
    /// By the value of their symbols.
    pub all: BTreeMap<u64, Offer<'w>>,
    /// The types in their signatures.
    pub types: TypeTable,
}

impl<'w> Offers<'w> {
    /// For those of `wanted` whose value `is_asked` takes.
    pub fn make(
        wanted: &'w [Wanted<'w>],
        is_asked: impl Fn(u64) -> bool,
        program: &Program,
        startup: &Startup,
    ) -> Result<Self> {
        let mut offers = Self::default();
        for each in wanted {
            if let Some(value) = each.value().filter(|&value| is_asked(value)) {
                offers
                    .all
                    .entry(value)
                    .or_insert_with(Offer::new)
                    .functions
                    .push(each);
            }
        }
        let image = program.image_bytes().filter(|_| !offers.all.is_empty());
        let survey = image.map(|image| Survey::new(image, &program.cpu));
        let Some(survey) = survey.transpose()?.flatten() else {
            return Ok(Self::default());
        };
        let code = program.image_code()?;
        let hindrances = code.as_ref().map(|code| Hindrances::new(code, startup));
        for offer in offers.all.values_mut() {
            offer.functions.sort_by_key(|each| rank(each));
            let limits =
                (offer.functions.iter()).filter_map(|each| hindrances.as_ref()?.of(each, &survey));
            offer.limit = limits.min_by_key(Gap::extent);
        }
        offers.add_reach(&survey);
        let transfers = survey.transfers();
        offers.describe(program, &transfers)?;
        offers.note_tails(wanted, program, &transfers);
        Ok(offers)
    }

    fn add_reach(&mut self, survey: &Survey<'_>) {
        let mut usable: Vec<_> = self
            .all
            .iter_mut()
            .filter(|(_, offer)| offer.is_usable())
            .collect();
        let values: Vec<u64> = usable.iter().map(|(value, _)| **value).collect();
        for ((_, offer), reach) in usable.iter_mut().zip(survey.reach(&values)) {
            match reach {
                Reach::Whole => {}
                Reach::Entry(doubt) => drop(offer.limit.get_or_insert(Gap::NoExitPatch(doubt))),
                Reach::Nothing(doubt) => offer.limit = Some(Gap::NoPatch(doubt)),
            }
        }
    }

    fn describe(&mut self, program: &Program, transfers: &[Transfer]) -> Result<()> {
        let firsts = self
            .all
            .values()
            .map(|offer| &offer.functions[0].candidate.function);
        let entries: Vec<_> = firsts.filter_map(|function| function.entry()).collect();
        let mut described = program.describe(&entries, &mut self.types)?;
        program.confirm_results(&entries, &mut described, transfers)?;
        for (offer, mut described) in self.all.values_mut().zip(described) {
            if let Some(located) = described
                .located
                .as_mut()
                .filter(|_| !offer.functions[0].follows_result)
            {
                located
                    .result
                    .retain(|piece| !matches!(piece.source, Source::BehindEntry(_)));
            }
            offer.described = described;
        }
        Ok(())
    }

    fn note_tails(&mut self, wanted: &[Wanted<'_>], program: &Program, transfers: &[Transfer]) {
        let values = wanted.iter().filter_map(|each| each.value());
        let mut traced: HashSet<u64> = values
            .map(|value| program.cpu.code_address(value))
            .collect();
        let in_image = program
            .functions()
            .iter()
            .filter_map(|function| function.value);
        let in_image: HashSet<u64> = in_image
            .map(|value| program.cpu.code_address(value))
            .collect();
        for (&value, _) in self.all.iter().filter(|(_, offer)| offer.limit.is_some()) {
            traced.remove(&program.cpu.code_address(value));
        }
        // Where a jump leads through a pointer or a stub, its target is likely to be traced only
        // if most functions are.
        let is_most_traced = 2 * traced.len() > in_image.len();
        let is_traced = |to: Option<u64>| match to.filter(|to| in_image.contains(to)) {
            Some(to) => traced.contains(&to),
            None => is_most_traced,
        };
        let mut loses: HashMap<u64, bool> = HashMap::new();
        for jump in transfers.iter().filter(|each| each.returns_to.is_none()) {
            *loses.entry(jump.from).or_default() |= !is_traced(jump.to);
        }
        for (value, offer) in &mut self.all {
            // No patch is there when a tail call returns, to read memory.
            let reads_at_return =
                (offer.functions.iter()).any(|each| each.captured == Some(Point::Return));
            offer.loses_tail = loses
                .get(value)
                .is_some_and(|&loses| loses || reads_at_return);
        }
    }
}

/// The name that the user typed comes first, and then the one that programs use.
fn rank(wanted: &Wanted<'_>) -> (bool, bool, bool) {
    let function = &wanted.candidate.function;
    (
        wanted.named_by.is_none(),
        function.name.starts_with('_'),
        function.binding != Binding::Global,
    )
}

impl Offer<'_> {
    fn new() -> Self {
        Self {
            functions: Vec::new(),
            limit: None,
            described: Described::default(),
            loses_tail: false,
        }
    }

    pub fn is_usable(&self) -> bool {
        (self.limit.as_ref()).is_none_or(|gap| gap.extent() != Extent::NotTraced)
    }

    /// The source file of one of its functions, if that may share its name with another.
    pub fn file_of(&self, wanted: &Wanted<'_>) -> Option<String> {
        let is_described = wanted.candidate.id == self.functions[0].candidate.id;
        let from_dwarf = self.described.file.clone().filter(|_| is_described);
        let file = from_dwarf.or_else(|| wanted.candidate.function.file.clone());
        file.filter(|_| wanted.candidate.is_of_one_file())
    }

    /// The values that it would leave unknown.
    pub fn unknowns(&self, types: &TypeTable) -> Vec<Gap> {
        let Some(Located {
            signature,
            arguments,
            result,
            ..
        }) = &self.described.located
        else {
            return vec![Gap::NoSignature];
        };
        let numbered = (1..).zip(signature.parameters.iter().zip(arguments));
        let unknown = numbered
            .filter(|(_, (parameter, value))| value.is_empty() && types[parameter.ty].size > 0);
        let lacks_result = signature
            .returns
            .is_some_and(|ty| result.is_empty() && types[ty].size > 0);
        let gap = |(number, _)| match signature.unread.contains(&number) {
            true => Gap::DroppedArgument(number),
            false => Gap::UnknownArgument(number),
        };
        let result = (lacks_result && self.limit.is_none()).then_some(Gap::UnknownResult);
        unknown.map(gap).chain(result).collect()
    }

    /// Whether no shim could record more.
    pub fn is_complete(&self, types: &TypeTable) -> bool {
        let first = &self.functions[0].candidate.function;
        // Shims tell the calls by one name from those by another.
        let has_one_name =
            (self.functions.iter()).all(|each| each.candidate.function.name == first.name);
        self.limit.is_none() && !self.loses_tail && has_one_name && self.unknowns(types).is_empty()
    }

    /// Whether it is worth more than a shim whose own fault this gap is.
    pub fn mends(&self, gap: &Gap, types: &TypeTable) -> bool {
        let knows_arguments = || {
            self.unknowns(types)
                .iter()
                .all(|gap| *gap == Gap::UnknownResult)
        };
        match gap.extent() {
            Extent::UnknownValues => false,
            Extent::NotTraced => self.is_usable(),
            Extent::SomeCalls | Extent::SomeValues => self.limit.is_none(),
            Extent::EntryOnly => self.limit.is_none() && knows_arguments(),
        }
    }
}
