//! Variables in global, constant and shared memory, and their initialisers.

use super::{Linker, Symbol};
use crate::ptx::ir::{Relocation, Space, Variable, VariableId};
use crate::ptx::syntax::{Declaration, Initial, ParseError, Storage};

/// The most bytes that a module's initialisers may span.
const MAX_INITIALIZED_BYTES: u64 = 256 << 20;

impl<'a> Linker<'a> {
    /// Declares all before it initialises any, since an initialiser may name a later one.
    pub(super) fn define_variables(
        &mut self,
        declarations: &[Declaration<'a>],
    ) -> Result<(), ParseError> {
        let mut defined = Vec::new();
        for declaration in declarations {
            match self.symbols.get(declaration.name) {
                Some(_) if declaration.external => continue,
                None | Some(Symbol::External) => {}
                Some(_) => {
                    return Err(declaration
                        .position
                        .error(format!("`{}` is defined twice", declaration.name)));
                }
            }
            let symbol = self.declare_variable(declaration);
            self.symbols.insert(declaration.name, symbol);
            defined.push((symbol, declaration));
        }
        defined
            .into_iter()
            .try_for_each(|(symbol, declaration)| self.initialize(symbol, declaration))
    }

    pub(super) fn declare_variable(&mut self, declaration: &Declaration) -> Symbol {
        let space = match declaration.storage {
            Storage::Shared => Space::Shared,
            _ if declaration.external => return Symbol::External,
            Storage::Const => Space::Const,
            _ => Space::Global,
        };
        self.module.variables.push(Variable {
            symbol: declaration.name.to_owned(),
            space,
            bytes: declaration.bytes,
            element_bytes: declaration.element_bytes(),
            align: declaration.align,
            dynamic: declaration.external,
            managed: declaration.managed,
            initial: Vec::new(),
            relocations: Vec::new(),
        });
        Symbol::Variable(VariableId(self.module.variables.len() as u32 - 1))
    }

    pub(super) fn initialize(
        &mut self,
        symbol: Symbol,
        declaration: &Declaration,
    ) -> Result<(), ParseError> {
        let (Symbol::Variable(id), Some(&(last, _))) = (symbol, declaration.initial.last()) else {
            return Ok(());
        };
        let (position, size) = (
            declaration.position,
            usize::from(declaration.element.bytes()),
        );
        self.initialized_bytes += (last + 1) * size as u64;
        if self.initialized_bytes > MAX_INITIALIZED_BYTES {
            let limit = MAX_INITIALIZED_BYTES >> 20;
            return Err(position.error(format!(
                "the initial values span more than the limit of {limit} MiB"
            )));
        }
        let mut initial = vec![0; (last as usize + 1) * size];
        let mut relocations = Vec::new();
        for &(index, value) in &declaration.initial {
            let offset = index as usize * size;
            let (bits, bytes) = match value {
                Initial::Number(number) => (number.bits(declaration.element), 0..size.min(8)),
                Initial::Address { name, addend, byte } => {
                    let bytes = byte
                        .map(usize::from)
                        .map_or(0..size.min(8), |byte| byte..byte + 1);
                    let target = self.symbol(position, name)?;
                    self.references.insert((symbol, target));
                    match target {
                        Symbol::Function(function) => (function.address(), bytes),
                        Symbol::Variable(target) => {
                            relocations.push(Relocation {
                                offset,
                                target,
                                addend,
                                bytes,
                            });
                            continue;
                        }
                        Symbol::External => {
                            return Err(position.error(format!(
                                "`{name}` is defined in another module; link the two first"
                            )));
                        }
                    }
                }
            };
            initial[offset..][..bytes.len()].copy_from_slice(&bits.to_le_bytes()[bytes]);
        }
        let variable = &mut self.module.variables[id.0 as usize];
        (variable.initial, variable.relocations) = (initial, relocations);
        Ok(())
    }
}
