//! Declarations of variables, registers and parameters.

use super::tokens::{Cursor, Parsed, Token};
use crate::ptx::syntax::{Declaration, Initial, Number, Storage, Type};

/// Far beyond any GPU's memory, and small enough that sums of sizes cannot overflow.
const MAX_VARIABLE_BYTES: u64 = 1 << 40;

fn storage(directive: &str) -> Option<Storage> {
    Some(match directive {
        ".reg" => Storage::Register,
        ".param" => Storage::Parameter,
        ".local" => Storage::Local,
        ".shared" | ".shared::cta" => Storage::Shared,
        ".global" => Storage::Global,
        ".const" => Storage::Const,
        _ => return None,
    })
}

impl<'a> Cursor<'a> {
    /// A statement that declares one or more names of one type.
    pub(super) fn declarations(&mut self, external: bool) -> Parsed<Vec<Declaration<'a>>> {
        let common = Declaration {
            external,
            ..self.declared_type()?
        };
        self.list(";", |cursor| cursor.declarator(common.clone()))
    }

    pub(super) fn parameter(&mut self) -> Parsed<Declaration<'a>> {
        if !matches!(self.text, ".param" | ".reg") {
            return self.unexpected("`.param`");
        }
        let common = self.declared_type()?;
        self.declarator(common)
    }

    /// All that comes before the name, as the declaration of one unnamed element.
    fn declared_type(&mut self) -> Parsed<Declaration<'a>> {
        let Some(storage) = storage(self.text) else {
            return self.unexpected("a declaration");
        };
        self.advance();
        let (mut element, mut align, mut lanes, mut managed) = (None, None, 1, false);
        let mut is_untyped = false;
        while self.token == Token::Dotted {
            let position = self.position();
            match self.advance() {
                ".align" => align = Some(self.alignment()?),
                ".v2" => lanes = 2,
                ".v4" => lanes = 4,
                ".attribute" => {
                    self.expect("(")?;
                    managed = self.eat(".managed");
                    if !managed {
                        self.expect(".unified")?;
                        self.skip_through(")")?;
                    }
                    self.expect(")")?;
                }
                ".ptr" => self.pointee()?,
                other => {
                    let unknown = || position.error(format!("`{other}` is not a type"));
                    element = Some(Type::named(&other[1..]).ok_or_else(unknown)?);
                    is_untyped = other[1..].trim_end_matches(char::is_numeric) == "b";
                }
            }
        }
        let Some(element) = element else {
            return self.unexpected("a type");
        };
        let bytes = u32::from(element.bytes()) * lanes;
        Ok(Declaration {
            position: self.position(),
            name: "",
            storage,
            external: false,
            managed,
            align: align.unwrap_or(bytes),
            element,
            is_untyped,
            lanes,
            numbered: None,
            bytes: bytes.into(),
            initial: Vec::new(),
        })
    }

    /// What follows `.ptr` describes the memory pointed to, not the parameter.
    fn pointee(&mut self) -> Parsed<()> {
        if storage(self.text).is_some() {
            self.advance();
        }
        if self.eat(".align") {
            self.alignment()?;
        }
        Ok(())
    }

    fn alignment(&mut self) -> Parsed<u32> {
        let position = self.position();
        match self.natural::<u32>()? {
            align if align.is_power_of_two() => Ok(align),
            align => Err(position.error(format!("an alignment of {align} is not a power of two"))),
        }
    }

    fn declarator(&mut self, common: Declaration<'a>) -> Parsed<Declaration<'a>> {
        let (position, name) = (self.position(), self.name()?);
        let mut declaration = Declaration {
            position,
            name,
            ..common
        };
        if self.eat("<") {
            declaration.numbered = Some(self.natural()?);
            self.expect(">")?;
        }
        // An extent that is left out is zero.
        let mut extents: Vec<u64> = Vec::new();
        while self.eat("[") {
            extents.push(if self.text == "]" {
                0
            } else {
                self.integer()?.cast_unsigned()
            });
            self.expect("]")?;
        }
        if declaration.lanes > 1 {
            extents.push(declaration.lanes.into());
        }
        let mut elements = product(&extents);
        if self.eat("=") {
            self.initializer(&extents, 0, &mut declaration.initial)?;
            let filled = declaration
                .initial
                .last()
                .map_or(0, |(index, _)| index.saturating_add(1));
            if extents.first() == Some(&0) {
                elements = filled;
            } else if filled > elements {
                return Err(
                    position.error(format!("`{name}` has more initial values than elements"))
                );
            }
        }
        declaration.bytes = elements.saturating_mul(declaration.element.bytes().into());
        if declaration.bytes > MAX_VARIABLE_BYTES {
            return Err(position.error(format!("`{name}` is larger than any GPU's memory")));
        }
        Ok(declaration)
    }

    fn initializer(
        &mut self,
        extents: &[u64],
        first: u64,
        values: &mut Vec<(u64, Initial<'a>)>,
    ) -> Parsed<()> {
        if !self.eat("{") {
            if values.last().is_some_and(|&(last, _)| last >= first) {
                return Err(self
                    .position()
                    .error("the row before this value is too long"));
            }
            values.push((first, self.initial_value()?));
            return Ok(());
        }
        let inner = extents.get(1..).unwrap_or_default();
        let (mut next, row) = (first, product(inner));
        let item = |cursor: &mut Self| {
            let (start, step) = (next, if cursor.text == "{" { row } else { 1 });
            next = next.saturating_add(step);
            cursor.initializer(inner, start, values)
        };
        self.nested(|cursor| cursor.list("}", item)).map(drop)
    }

    fn initial_value(&mut self) -> Parsed<Initial<'a>> {
        if self.token == Token::Word {
            return self.initial_address(None);
        }
        let number = self.constant()?;
        let (Number::Int(mask), "(") = (number, self.text) else {
            return Ok(Initial::Number(number));
        };
        let Some(byte) = (0..8).find(|byte| mask == 0xff << (8 * byte)) else {
            return Err(self.position().error("a mask must pick one whole byte"));
        };
        self.advance();
        let value = match self.token {
            Token::Word => self.initial_address(Some(byte))?,
            _ => Initial::Number(Number::Int(
                (self.integer()?.cast_unsigned() & mask) >> (8 * byte),
            )),
        };
        self.expect(")").map(|()| value)
    }

    fn initial_address(&mut self, byte: Option<u8>) -> Parsed<Initial<'a>> {
        let mut name = self.name()?;
        let generic = name == "generic" && self.eat("(");
        if generic {
            name = self.name()?;
            self.expect(")")?;
        }
        Ok(Initial::Address {
            name,
            addend: self.addend()?,
            byte,
        })
    }
}

fn product(extents: &[u64]) -> u64 {
    extents
        .iter()
        .fold(1, |product, &extent| product.saturating_mul(extent))
}
