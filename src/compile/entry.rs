//! Makes a crate with a kernel out of an example's `fn main`.

use anyhow::{Error, Result};

use super::litmus;
use crate::example::{Example, Language};

pub const EXAMPLE_FILE: &str = Language::Rust.example_file();

/// The kernel that calls `fn main`.
pub const KERNEL: &str = "main";

/// The kernel that plays an example's host script on the machine.
pub const HOST_KERNEL: &str = "host";

/// The kernel that calls the function which `after` names.
pub const EARLIER_KERNEL: &str = "before";

/// How an example is compiled, beside the flags of all device code.
pub const FLAGS: &[&str] = &[
    // Only fat LTO, which needs `link`, brings the called parts of `core` into the PTX.
    "--crate-type=staticlib",
    "--emit=asm,link,dep-info",
    "-Clto=fat",
    // The comments of verbose assembly say where each instruction was inlined.
    "-Zverbose-asm",
    "-Zcrate-attr=no_std",
    "-Zcrate-attr=feature(abi_ptx, asm_experimental_arch)",
    "--error-format=json",
    "-Dwarnings",
    "-Aunused_attributes",
    "-Aunused_features",
    "-Aunused_unsafe",
    "-Astatic_mut_refs",
];

/// An example's text, so that its lines keep their numbers, and then its kernels.
pub struct Program {
    pub text: String,
    example_lines: u32,
    /// The last line of the entry point. A second kernel may follow it.
    entry_end: u32,
    /// The directive that asks for that kernel.
    second_directive: u32,
}

impl Program {
    /// The example's line that a line of the program counts to.
    pub fn own_line(&self, line: u32) -> u32 {
        if line > self.entry_end {
            self.second_directive
        } else {
            line.min(self.example_lines)
        }
    }
}

pub fn program(example: &Example) -> Result<Program> {
    let mut parameters = String::new();
    let mut arguments = String::new();
    for (index, argument) in example.directives.arguments.iter().enumerate() {
        let name = format!("argument_{index}");
        let rust_type = &argument.rust_type;
        parameters += &format!("{name}: {rust_type}, ");
        arguments += &match rust_type.as_bytes() {
            [b'*', ..] => format!("{name} as _, "),
            [b'[', ..] => format!("core::mem::transmute({name}), "),
            _ => format!("{name}, "),
        };
    }
    let (items, body) = match &example.directives.litmus {
        Some(litmus) => litmus::kernel(litmus),
        None => (String::new(), format!("main({arguments})")),
    };
    let mut text = format!(
        r#"{text}
#[allow(unused_imports)]
#[macro_use]
extern crate txbarrier_runtime;
{items}
#[allow(improper_ctypes_definitions, unnecessary_transmutes)] #[unsafe(export_name = "{KERNEL}")]
extern "ptx-kernel" fn txbarrier_entry({parameters}) {{
    let () = unsafe {{ {body} }};
}}
"#,
        text = example.source.text
    );
    let entry_end = text.lines().count() as u32;
    let after = example.directives.after.as_ref();
    let second_directive = example.directive_line(after.map_or("host", |_| "after"));
    if let Some(function) = after {
        text += &format!(
            r#"#[allow(improper_ctypes_definitions, unnecessary_transmutes)] #[unsafe(export_name = "{EARLIER_KERNEL}")]
extern "ptx-kernel" fn txbarrier_before({parameters}) {{
    let () = unsafe {{ {function}({arguments}) }};
}}
"#
        );
    }
    if let Some(script) = &example.directives.host {
        let buffer = script.buffer(&example.directives.argument_values());
        let buffer = format!("argument_{}", buffer.map_err(Error::msg)?);
        text += &format!(
            r#"#[allow(improper_ctypes_definitions, unused_imports, unused_variables)]
#[unsafe(export_name = "{HOST_KERNEL}")]
extern "ptx-kernel" fn txbarrier_host({parameters}) {}
"#,
            script.device_code(&buffer, second_directive)
        );
    }
    Ok(Program {
        text,
        example_lines: example.source.line_count(),
        entry_end,
        second_directive,
    })
}
