//! Kernel arguments, as `--arg` and the `arg` directive spell them.

use std::str::FromStr;

use txbarrier_machine::{Argument, ParameterKind, Residence, Swizzle, TensorMap};

use crate::diagnostic::Diagnostic;
use crate::files;

const FORMS: &str = "TYPE:V with a TYPE from u8 to u64, from i8 to i64, f32 or f64; or bytes:HEX, \
                     buffer:BYTES, mapped:BYTES, managed:BYTES, file:PATH, \
                     tensormap:ELEMENT_BYTES:DIMS:BOX[:SWIZZLE] or tensordata:INDEX";

/// An argument, with the Rust type in which an example's kernel receives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArgumentSpec {
    /// As it was written.
    pub text: String,
    pub rust_type: String,
    pub value: Argument,
}

impl ArgumentSpec {
    /// The size of `rust_type`.
    pub fn parameter_size(&self) -> usize {
        match &self.value {
            Argument::Value(bytes) => bytes.len(),
            _ => size_of::<u64>(),
        }
    }

    /// A warning, if this is a number of one kind and the parameter is declared as the other.
    pub fn mismatch(&self, index: usize, parameter: ParameterKind) -> Option<Diagnostic> {
        let Argument::Value(bytes) = &self.value else {
            return None;
        };
        let (given, declared, form) = match (self.rust_type.chars().next()?, parameter) {
            ('f', ParameterKind::Integer) => ("a float", "an integer", 'i'),
            ('i' | 'u', ParameterKind::Float) => ("an integer", "a float", 'f'),
            _ => return None,
        };
        // Zero has the same bits in both.
        bytes.iter().any(|&it| it != 0).then(|| {
            let (text, bits) = (&self.text, 8 * bytes.len());
            Diagnostic::new(format!(
                "`{text}` is {given}, but the PTX declares parameter {index} (from 0) as {declared}"
            ))
            .warning()
            .note("the kernel receives the bits unchanged, and so another number")
            .help(format!(
                "write `{form}{bits}:V`, or `bytes:{}` if those bits are meant",
                hex::encode(bytes)
            ))
        })
    }
}

impl FromStr for ArgumentSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (form, value) = text.split_once(':').unwrap_or((text, ""));
        let value =
            parse(form, value).map_err(|why| format!("`{text}` is not an argument: {why}"))?;
        let rust_type = match &value {
            Argument::Value(bytes) if form == "bytes" => format!("[u8; {}]", bytes.len()),
            Argument::Value(_) => form.to_owned(),
            _ => "*mut u8".to_owned(),
        };
        Ok(Self {
            text: text.to_owned(),
            rust_type,
            value,
        })
    }
}

fn parse(form: &str, value: &str) -> Result<Argument, String> {
    let zeroed = |residence| {
        Ok(Argument::Buffer {
            len: integer(value)?,
            contents: Vec::new(),
            residence,
        })
    };
    let bytes = |bytes: &[u8]| Ok(Argument::Value(bytes.into()));
    match form {
        "u8" => bytes(&integer::<u8>(value)?.to_le_bytes()),
        "u16" => bytes(&integer::<u16>(value)?.to_le_bytes()),
        "u32" => bytes(&integer::<u32>(value)?.to_le_bytes()),
        "u64" => bytes(&integer::<u64>(value)?.to_le_bytes()),
        "i8" => bytes(&integer::<i8>(value)?.to_le_bytes()),
        "i16" => bytes(&integer::<i16>(value)?.to_le_bytes()),
        "i32" => bytes(&integer::<i32>(value)?.to_le_bytes()),
        "i64" => bytes(&integer::<i64>(value)?.to_le_bytes()),
        "f32" => bytes(&float::<f32>(value)?.to_le_bytes()),
        "f64" => bytes(&float::<f64>(value)?.to_le_bytes()),
        "bytes" => hex::decode(value)
            .map(Argument::Value)
            .map_err(|error| error.to_string()),
        "buffer" => zeroed(Residence::Device),
        "mapped" => zeroed(Residence::Mapped),
        "managed" => zeroed(Residence::Managed),
        "file" => {
            let contents = files::read(value.as_ref()).map_err(|error| error.to_string())?;
            let len = contents.len() as u64;
            Ok(Argument::Buffer {
                len,
                contents,
                residence: Residence::Device,
            })
        }
        "tensormap" => tensor_map(value),
        "tensordata" => integer(value).map(Argument::TensorData),
        _ => Err(format!("write {FORMS}")),
    }
}

fn tensor_map(text: &str) -> Result<Argument, String> {
    let parts: Vec<_> = text.split(':').collect();
    let [element_bytes, dims, box_dims, ref swizzle @ ..] = parts[..] else {
        return Err(
            "write tensormap:ELEMENT_BYTES:DIMS:BOX, as in tensormap:2:512x64:64x64".into(),
        );
    };
    let map = TensorMap {
        element_bytes: integer(element_bytes)?,
        dims: dims.split('x').map(integer).collect::<Result<_, _>>()?,
        box_dims: box_dims.split('x').map(integer).collect::<Result<_, _>>()?,
    };
    if map.dims.len() != map.box_dims.len() {
        return Err("the tensor and its box differ in their number of dimensions".into());
    }
    if swizzle.is_empty() {
        return Ok(Argument::TensorMap(map));
    }
    let swizzle = Swizzle::of_span(integer(&swizzle.join(":"))?).map_err(|it| it.to_string())?;
    Ok(Argument::SwizzledTensorMap(map, swizzle))
}

fn integer<T: TryFrom<i128>>(text: &str) -> Result<T, String> {
    let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (digits, radix) = magnitude
        .strip_prefix("0x")
        .map_or((magnitude, 10), |digits| (digits, 16));
    let number = u64::from_str_radix(digits, radix)
        .ok()
        .and_then(|magnitude| (sign * i128::from(magnitude)).try_into().ok());
    number.ok_or_else(|| {
        let is_signed = T::try_from(-1).is_ok();
        let kind = if is_signed { "a signed" } else { "an unsigned" };
        format!("`{text}` is not {kind} {}-bit integer", 8 * size_of::<T>())
    })
}

fn float<T: FromStr + Into<f64> + Copy>(text: &str) -> Result<T, String> {
    let number: T = text
        .parse()
        .map_err(|_| format!("`{text}` is not a number"))?;
    // Digits that are too many parse as infinity, which `inf` asks for by name.
    if number.into().is_infinite() && text.contains(|c: char| c.is_ascii_digit()) {
        return Err(format!(
            "`{text}` is too large for {} bits",
            8 * size_of::<T>()
        ));
    }
    Ok(number)
}
