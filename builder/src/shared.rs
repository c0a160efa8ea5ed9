//! The shared variables, and those of them in dynamic shared memory.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

/// The name of each shared variable, and for an `extern static` the size that `shared!` writes beside it.
fn declarations(ptx: &str) -> impl Iterator<Item = (&str, Option<u32>)> {
    ptx.lines().filter_map(|line| {
        let line = line.trim().trim_start_matches(".extern ");
        let name = line.strip_prefix(".shared ")?.split('[').next()?;
        let bytes = line.split_once("[]; // ").and_then(|it| it.1.parse().ok());
        Some((name.rsplit(' ').next()?, bytes))
    })
}

/// Refuses a shared variable whose name PTX cannot have, or is another's. The assembler would make one
/// variable of a static and an extern one.
pub fn check_names(ptx: &str) -> Result<()> {
    let mut names = BTreeSet::new();
    for (name, _) in declarations(ptx) {
        if !name.is_ascii() || name == "WARP_SZ" {
            bail!("`shared!` declares `{name}`, but a name in PTX must be ASCII and not reserved");
        }
        if !names.insert(name) {
            bail!(
                "`shared!` declares `{name}` twice: each variable needs a name of its own in the whole kernel file"
            );
        }
    }
    Ok(())
}

/// The name and size of each `extern static`.
///
/// They all lie at one address, so it is an error for one function to use two, itself or through
/// those that it calls, directly or by way of a table.
pub fn dynamic_variables(ptx: &str) -> Result<Vec<(&str, u32)>> {
    let variables =
        Vec::from_iter(declarations(ptx).filter_map(|(name, bytes)| Some((name, bytes?))));
    let functions = ptx.split(".func ").flat_map(|it| it.split(".entry "));
    let functions = Vec::from_iter(functions.filter_map(Function::parse));
    let tables = ptx.lines().filter_map(Function::of_table);
    let mut names = BTreeMap::<_, BTreeSet<_>>::new();
    for function in functions.iter().copied().chain(tables) {
        names
            .entry(function.name)
            .or_default()
            .extend(function.names());
    }
    for function in &functions {
        let reached = reached(&names, function.name);
        let mut used = variables.iter().filter(|it| reached.contains(it.0));
        if let (Some((first, _)), Some((second, _))) = (used.next(), used.next()) {
            bail!(
                "one kernel uses both `{first}` and `{second}`, which have the same address: \
                 make them fields of one `extern static`, and reach them with `field!`"
            );
        }
    }
    Ok(variables)
}

/// All that a function names, itself or through those that it names.
fn reached<'a>(names: &BTreeMap<&str, BTreeSet<&'a str>>, start: &'a str) -> BTreeSet<&'a str> {
    let (mut reached, mut open) = (BTreeSet::new(), vec![start]);
    while let Some(name) = open.pop() {
        open.extend((names.get(name).into_iter().flatten()).filter(|&&it| reached.insert(it)));
    }
    reached
}

#[derive(Clone, Copy)]
struct Function<'a> {
    name: &'a str,
    body: &'a str,
}

impl<'a> Function<'a> {
    /// The definition with which `text` begins, after its keyword. Inline PTX may have braces of its own.
    fn parse(text: &'a str) -> Option<Self> {
        let (head, body) = text.split_once("\n{")?;
        // A result comes before the name, and the parameters' bracket after it.
        let name = head
            .lines()
            .next()?
            .rsplit_once('(')?
            .0
            .rsplit(' ')
            .next()?;
        let body = body.rsplit_once("\n}")?.0;
        Some(Self { name, body })
    }

    /// A global variable, with its first value for a body. That may name functions, as a vtable does.
    fn of_table(line: &'a str) -> Option<Self> {
        let (head, body) = line
            .split_once(" = ")
            .filter(|it| it.0.contains(".global "))?;
        let name = head.split('[').next()?.rsplit(' ').next()?;
        Some(Self { name, body })
    }

    /// The words of its body that may be symbols.
    fn names(self) -> impl Iterator<Item = &'a str> {
        let is_gap = |c: char| !c.is_ascii_alphanumeric() && !"_$.%".contains(c);
        let code = self.body.lines().filter_map(|it| it.split("//").next());
        (code.flat_map(move |it| it.split(is_gap))).filter(|it| !it.starts_with(['%', '$']))
    }
}

#[cfg(test)]
mod tests {
    use super::{check_names, dynamic_variables};

    fn module(between: &str) -> String {
        format!(
            ".extern .shared .align 16 .b8 A[]; // 32\n.extern .shared .align 128 .b8 AB[]; // 65536\n\
             .func  (.param .b32 func_retval0) f(\n)\n{{\n\tcvta.shared.u64 %rd1, A+1;{between}\n\tcvta.shared.u64 %rd2, AB+1;\n}}\n"
        )
    }

    #[test]
    fn each_kernel_may_have_a_variable() {
        assert_eq!(
            dynamic_variables(&module(
                "\n}\n.visible .entry k()\n{\n\tcall.uni ff;\n\tf.s64 %rd1; // f"
            ))
            .unwrap(),
            [("A", 32), ("AB", 65536)]
        );
    }

    #[test]
    fn calls_are_followed_through_much_of_core() {
        let call = |it| format!("\n}}\n.func f{it}()\n{{\n\tcall.uni f{}, ();", it - 1);
        let chain = String::from_iter((1..300).map(call)).replace("f0,", "f,");
        assert!(dynamic_variables(&module(&chain)).is_err());
    }

    #[test]
    fn a_name_is_declared_once() {
        assert!(check_names(&module("\n.shared .align 16 .b8 B[16];")).is_ok());
        let error = check_names(&module("\n.shared .align 16 .b8 AB[16];")).unwrap_err();
        assert!(error.to_string().contains("`AB` twice"));
        assert!(check_names(&module("\n.shared .align 16 .b8 ΔT[16];")).is_err());
    }

    #[test]
    fn one_kernel_may_not_have_two() {
        let through_calls = "\n}\n.func g()\n{\n\tcall.uni (retval0), f, ();\n}\n\
                             .visible .entry k()\n{\n\tcall.uni g, ();";
        let through_table = "\n}\n.global .align 8 .u64 table[1] = {f};\n\
                             .visible .entry k()\n{\n\tld.global.u64 %rd1, [table];";
        for between in ["", "\n{\n}", through_calls, through_table] {
            let error = dynamic_variables(&module(between)).unwrap_err().to_string();
            assert!(error.contains("both `A` and `AB`"), "{error}");
        }
    }
}
