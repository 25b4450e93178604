//! The types of a trace, each held once, with what a shim needs to pass them.

use std::collections::{HashMap, HashSet};
use std::ops::Index;

use super::Layout;
use crate::schema::{Type, TypeId, TypeKind, Types};

#[derive(Clone, Debug, Default)]
pub struct TypeTable {
    types: Types,
    layouts: Vec<Layout>,
    known: HashMap<(Type, Layout), TypeId>,
    /// Those that patches record, and that no generated code passes.
    only_shown: HashSet<TypeId>,
}

impl TypeTable {
    /// Adds a type that is neither a struct nor a union.
    pub fn intern(&mut self, ty: Type) -> TypeId {
        let layout = Layout::scalar(ty.size.max(1));
        self.intern_with(ty, layout)
    }

    /// Adds a pointer that is not to text.
    pub fn pointer(&mut self, name: String, size: u32) -> TypeId {
        self.intern(Type {
            name,
            size,
            kind: TypeKind::Pointer { text: false },
        })
    }

    pub fn intern_with(&mut self, ty: Type, layout: Layout) -> TypeId {
        let id = self.add(ty, layout);
        self.only_shown.remove(&id);
        id
    }

    fn add(&mut self, ty: Type, layout: Layout) -> TypeId {
        let entry = self.known.entry((ty, layout));
        *entry.or_insert_with_key(|(ty, layout)| {
            self.types.0.push(ty.clone());
            self.layouts.push(layout.clone());
            TypeId(self.layouts.len() as u32 - 1)
        })
    }

    /// Copies a type of another table, to be shown and not passed.
    pub fn import(&mut self, other: &Self, id: TypeId) -> TypeId {
        let mut ty = other[id].clone();
        let parts: Vec<&mut TypeId> = match &mut ty.kind {
            TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => {
                (aggregate.members.iter_mut().map(|member| &mut member.ty)).collect()
            }
            TypeKind::Variants { tag, variants } => {
                let members = variants.iter_mut().flat_map(|variant| &mut variant.members);
                members.chain(tag).map(|member| &mut member.ty).collect()
            }
            TypeKind::Array { element: part, .. } | TypeKind::Complex { part } => vec![part],
            _ => Vec::new(),
        };
        for part in parts {
            *part = self.import(other, *part);
        }
        let count = self.layouts.len();
        let id = self.add(ty, other.layout(id).clone());
        self.only_shown
            .extend((self.layouts.len() > count).then_some(id));
        id
    }

    /// The types that generated code may pass.
    pub fn passed(&self) -> impl Iterator<Item = (TypeId, &Type)> {
        let all = (0..).map(TypeId).zip(&self.types.0);
        all.filter(|(id, _)| !self.only_shown.contains(id))
    }

    /// Whether one of those is, or may be, a floating-point type.
    pub fn passes_floats(&self) -> bool {
        use TypeKind::{ExtendedFloat, Float, Opaque};
        (self.passed())
            .any(|(_, ty)| matches!(ty.kind, Float | ExtendedFloat | Opaque) && ty.size > 0)
    }

    /// The table as the schema holds it.
    pub fn types(&self) -> &Types {
        &self.types
    }

    pub fn layout(&self, id: TypeId) -> &Layout {
        &self.layouts[id.0 as usize]
    }
}

impl Index<TypeId> for TypeTable {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id]
    }
}
