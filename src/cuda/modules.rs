//! The fat binaries that a program registers as it starts. Each is read when it is first needed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use txbarrier_machine::{Allocation, Module, ModuleId};

use super::error::{Answer, Code, Failure};
use super::kernels::Attributes;
use super::{Context, Words, fatbin, int_at, word_at};
use crate::diagnostic::{Diagnostic, Label, Location};

#[derive(Default)]
pub struct Modules {
    /// By handle, less one.
    binaries: Vec<Binary>,
    /// By the address of the host's function.
    kernels: HashMap<u64, Symbol>,
    /// By the address of the host's variable.
    variables: HashMap<u64, Symbol>,
    /// What the program has set for a kernel.
    pub attributes: HashMap<u64, Attributes>,
}

struct Binary {
    /// The address of what nvcc calls its wrapper.
    wrapper: u64,
    /// Several if it was linked from relocatable device code.
    loaded: Option<Vec<Rc<Loaded>>>,
    /// Where the host keeps the address of each `__managed__` variable.
    managed: Vec<(u64, Symbol)>,
    has_shared_managed: bool,
}

#[derive(Clone)]
struct Symbol {
    binary: usize,
    /// The address of its name in the PTX.
    name: u64,
}

/// A module on the device.
pub struct Loaded {
    pub id: ModuleId,
    pub ptx: String,
    /// What findings call the PTX, which is in no file.
    pub path: PathBuf,
    /// The number of its target, as 90.
    pub arch: u32,
}

impl Context<'_> {
    pub(super) fn register_binary(&mut self, [wrapper, ..]: Words) -> Answer<u64> {
        self.modules.binaries.push(Binary {
            wrapper,
            loaded: None,
            managed: Vec::new(),
            has_shared_managed: false,
        });
        Ok(self.modules.binaries.len() as u64)
    }

    fn binary(&self, handle: u64) -> Answer<usize> {
        Code::InvalidValue.unless((1..=self.modules.binaries.len() as u64).contains(&handle))?;
        Ok(handle as usize - 1)
    }

    pub(super) fn register_kernel(&mut self, [handle, function, _, name, ..]: Words) -> Answer {
        let binary = self.binary(handle)?;
        self.modules
            .kernels
            .insert(function, Symbol { binary, name });
        Ok(())
    }

    pub(super) fn register_variable(
        &mut self,
        [handle, host, _, name, ..]: Words,
        is_managed: bool,
    ) -> Answer {
        let binary = self.binary(handle)?;
        let symbol = Symbol { binary, name };
        if is_managed {
            self.modules.binaries[binary].managed.push((host, symbol));
        } else {
            self.modules.variables.insert(host, symbol);
        }
        Ok(())
    }

    /// Another library may be loaded at the addresses of one that was closed.
    pub(super) fn unregister_binary(&mut self, [handle, ..]: Words) -> Answer {
        // A forked process knows none of its parent's.
        let Ok(binary) = self.binary(handle) else {
            return Ok(());
        };
        let Modules {
            binaries,
            kernels,
            variables,
            attributes,
        } = &mut self.modules;
        binaries[binary].managed.clear();
        kernels.retain(|_, it| it.binary != binary);
        variables.retain(|_, it| it.binary != binary);
        attributes.retain(|function, _| kernels.contains_key(function));
        Ok(())
    }

    /// The host asks for this before it first touches one of them.
    pub(super) fn share_managed_variables(&mut self, handle: u64) -> Answer {
        let binary = self.binary(handle)?;
        let binary = &mut self.modules.binaries[binary];
        if std::mem::replace(&mut binary.has_shared_managed, true) {
            return Ok(());
        }
        for (pointer, symbol) in binary.managed.clone() {
            let variable = self.find_variable(&symbol)?;
            self.mirror_variable(&variable)?;
            self.put_word(pointer, variable.address)?;
            self.modules.variables.insert(variable.address, symbol);
        }
        Ok(())
    }

    /// After a reset, variables start again from their initial values.
    pub(super) fn reload_modules(&mut self) -> Answer {
        self.modules.attributes.clear();
        for index in 0..self.modules.binaries.len() {
            let binary = &mut self.modules.binaries[index];
            binary.loaded = None;
            if std::mem::take(&mut binary.has_shared_managed) {
                self.share_managed_variables(index as u64 + 1)?;
            }
        }
        Ok(())
    }

    /// The variable that the host knows by an address.
    pub(super) fn variable(&mut self, host: u64) -> Answer<Allocation> {
        let symbol = self.modules.variables.get(&host).cloned();
        self.find_variable(&symbol.ok_or(Code::InvalidSymbol)?)
    }

    fn find_variable(&mut self, symbol: &Symbol) -> Answer<Allocation> {
        let name = self.process.read_text(symbol.name)?;
        let modules = self.load(symbol.binary, &name)?;
        let variable = modules
            .iter()
            .find_map(|it| self.device.symbol(it.id, &name));
        Ok(variable.ok_or(Code::InvalidSymbol)?)
    }

    /// The module and the symbol of the kernel that the host knows by a function.
    pub(super) fn find_kernel(&mut self, function: u64) -> Answer<(Rc<Loaded>, String)> {
        let symbol = self.modules.kernels.get(&function).cloned();
        let symbol = symbol.ok_or(Code::InvalidResourceHandle)?;
        let name = self.process.read_text(symbol.name)?;
        let modules = self.load(symbol.binary, &name)?;
        let holds_it = |loaded: &Rc<Loaded>| {
            let kernels = self.device.module(loaded.id).kernels();
            kernels.iter().any(|kernel| kernel.symbol() == name)
        };
        match modules.into_iter().find(holds_it) {
            Some(loaded) => Ok((loaded, name)),
            None => Err(self.lacks_ptx(&name, &[])),
        }
    }

    fn load(&mut self, binary: usize, wanted: &str) -> Answer<Vec<Rc<Loaded>>> {
        if let Some(loaded) = &self.modules.binaries[binary].loaded {
            return Ok(loaded.clone());
        }
        let unreadable = |error| {
            Diagnostic::new(format!(
                "cannot read the device code of `{wanted}`: {error:#}"
            ))
        };
        let (mut loaded, mut targets) = (Vec::new(), Vec::new());
        for address in self.images(self.modules.binaries[binary].wrapper)? {
            let size =
                fatbin::size(&self.get(address, fatbin::HEADER_BYTES)?).map_err(unreadable)?;
            let image = self.get(address, size)?;
            let entries = fatbin::entries(&image).map_err(unreadable)?;
            targets.extend(entries.iter().map(ToString::to_string));
            if let Some(entry) = fatbin::best(&entries, self.session.options.card) {
                let source = entry
                    .source
                    .map_or_else(|| format!("file {}", binary + 1), str::to_owned);
                let path = PathBuf::from(format!("<PTX of {source}>"));
                let ptx = entry.text().map_err(unreadable)?;
                loaded.push(Rc::new(self.load_ptx(ptx, path, entry.arch)?));
            }
        }
        if loaded.is_empty() {
            return Err(self.lacks_ptx(wanted, &targets));
        }
        self.modules.binaries[binary].loaded = Some(loaded.clone());
        Ok(loaded)
    }

    /// The addresses of the fat binaries behind a wrapper. Linking drops the PTX, so for linked
    /// code they are the linker's inputs, which the wrapper lists.
    fn images(&mut self, wrapper: u64) -> Answer<Vec<u64>> {
        const LINKED: u32 = 2;
        let wrapper = self.get(wrapper, 24)?;
        if int_at(&wrapper, 4) != LINKED {
            return Ok(vec![word_at(&wrapper, 8)]);
        }
        let mut images = Vec::new();
        loop {
            let slot = word_at(&wrapper, 16) + 8 * images.len() as u64;
            match word_at(&self.get(slot, 8)?, 0) {
                0 => return Ok(images),
                image => images.push(image),
            }
        }
    }

    fn load_ptx(&mut self, ptx: String, path: PathBuf, arch: u32) -> Answer<Loaded> {
        let module = Module::parse(&ptx).map_err(|error| {
            let label = Label::in_file(Location::new(&path, error.line), &ptx);
            Diagnostic::new(error.message).label(label)
        })?;
        let id = self.device.load(module);
        let id = id
            .map_err(|error| Diagnostic::new(format!("cannot load {}: {error}", path.display())))?;
        Ok(Loaded {
            id,
            ptx,
            path,
            arch,
        })
    }

    fn lacks_ptx(&self, symbol: &str, targets: &[String]) -> Failure {
        let card = self.session.options.card;
        let target = card.to_string().replace("sm_", "compute_");
        let why = Diagnostic::new(format!("the program has no PTX of `{symbol}` for {card}")).help(
            format!(
                "compile it with `-arch={card}`, or add `-gencode arch={target},code={target}`"
            ),
        );
        match targets {
            [] => why.note("the machine runs PTX, and not a card's own code"),
            _ => why.help(format!(
                "or choose a card with `--arch` that runs {}",
                targets.join(" or ")
            )),
        }
        .into()
    }
}
