//! Gives a module's `.global` and `.const` variables their addresses and their initial values.

use super::{Contents, MemoryError, Object, Storage};
use crate::ptx::demangle;
use crate::ptx::ir::{Space, Variable};
use crate::{Module, Residence};

/// The address of each variable of a module. Each launch places the shared ones anew.
pub(crate) type Variables = Vec<u64>;

impl Storage {
    /// Places the variables, but for those to which `placed` gives an address, by index.
    pub fn load(
        &mut self,
        module: &Module,
        placed: &[Option<u64>],
    ) -> Result<Variables, MemoryError> {
        let (mut addresses, mut fresh) = (Vec::new(), Vec::new());
        for (index, variable) in module.variables.iter().enumerate() {
            addresses.push(match placed.get(index).copied().flatten() {
                _ if variable.space == Space::Shared => 0,
                Some(address) => address,
                None => {
                    let address = self.place_variable(variable)?;
                    fresh.push((address, variable));
                    address
                }
            });
        }
        for (address, variable) in fresh {
            let (object, _) = self.find_mut(address, 0)?;
            object.contents = Contents::starting_with(&initial_value(variable, &addresses));
        }
        Ok(addresses)
    }

    fn place_variable(&mut self, variable: &Variable) -> Result<u64, MemoryError> {
        let mut object = Object::new(quoted(&variable.symbol), variable.bytes)?;
        if variable.managed {
            object.residence = Residence::Managed;
        }
        let cursor = match variable.space {
            Space::Const => &mut self.constant,
            _ => &mut self.global,
        };
        cursor.place(&mut self.objects, object, variable.align.into())
    }
}

/// In global and constant memory, an address is the same whether or not it is generic.
fn initial_value(variable: &Variable, addresses: &[u64]) -> Vec<u8> {
    let mut bytes = variable.initial.clone();
    for relocation in &variable.relocations {
        let address = addresses[relocation.target.0 as usize];
        let address = address.wrapping_add_signed(relocation.addend).to_le_bytes();
        let end = relocation.offset + relocation.bytes.len();
        bytes.resize(bytes.len().max(end), 0);
        bytes[relocation.offset..end].copy_from_slice(&address[relocation.bytes.clone()]);
    }
    bytes
}

/// A variable's own name, without the path to it.
pub(crate) fn quoted(symbol: &str) -> String {
    // rustc gives a literal whose address is taken a symbol of this form.
    if symbol.starts_with("anon_$_") {
        return "a constant".to_owned();
    }
    let name = demangle(symbol);
    ["`", name.rsplit(':').next().unwrap_or(&name), "`"].concat()
}
