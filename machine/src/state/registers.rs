//! The registers of one call of a function.

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use crate::ptx::ir::{FunctionId, Reg};
use crate::setup::Setup;
use crate::value::Value;

/// What a dead register holds is arbitrary, since a live one may have its place.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Registers {
    places: Option<Rc<[u32]>>,
    values: Vec<Value>,
}

impl Registers {
    pub fn of(setup: &Setup, function: FunctionId) -> Self {
        Self {
            places: setup.packing(function).map(|it| it.places.clone()),
            values: vec![Value::ZERO; setup.register_places(function)],
        }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    fn place(&self, Reg(register): Reg) -> usize {
        (self.places.as_ref()).map_or(register, |it| it[register as usize]) as usize
    }
}

impl Index<Reg> for Registers {
    type Output = Value;

    #[inline]
    fn index(&self, register: Reg) -> &Value {
        &self.values[self.place(register)]
    }
}

impl IndexMut<Reg> for Registers {
    #[inline]
    fn index_mut(&mut self, register: Reg) -> &mut Value {
        let place = self.place(register);
        &mut self.values[place]
    }
}
