//! The types of a trace, each held once, with what a shim needs to pass them.

use std::collections::HashMap;
use std::ops::Index;

use super::Layout;
use crate::schema::{Type, TypeId, TypeKind, Types};

#[derive(Clone, Debug, Default)]
pub struct TypeTable {
    types: Types,
    layouts: Vec<Layout>,
    known: HashMap<(Type, Layout), TypeId>,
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
        *self
            .known
            .entry((ty, layout))
            .or_insert_with_key(|(ty, layout)| {
                self.types.0.push(ty.clone());
                self.layouts.push(layout.clone());
                TypeId(self.layouts.len() as u32 - 1)
            })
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
