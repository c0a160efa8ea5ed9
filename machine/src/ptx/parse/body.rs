//! The statements of a function.

use super::tokens::{Cursor, Parsed, Token};
use crate::ptx::syntax::{Block, Instruction, Loc, Point, Position, Statement, Term};

impl<'a> Cursor<'a> {
    pub(super) fn block(&mut self) -> Parsed<Block<'a>> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while self.text != "}" {
            self.statement(&mut statements)?;
        }
        let end = self.position();
        self.advance();
        Ok(Block { statements, end })
    }

    fn statement(&mut self, statements: &mut Vec<Statement<'a>>) -> Parsed<()> {
        let position = self.position();
        match (self.token, self.text) {
            (_, ";") => drop(self.advance()),
            (_, "{") => statements.push(Statement::Block(self.nested(Self::block)?)),
            // Newer LLVM adds the line within the `asm` to that of its statement. That suits a
            // literal in C, but Triton's `asm` stands in no source.
            (_, ".loc") if self.in_inline_asm => _ = self.loc()?,
            (_, ".loc") => statements.push(Statement::Loc(self.loc()?)),
            (_, ".pragma") => self.skip_through(";")?,
            (_, "@") => {
                self.advance();
                let guard = if self.eat("!") {
                    Term::Not(self.name()?)
                } else {
                    Term::Name(self.name()?)
                };
                let opcode = self.take(Token::Word, "an instruction")?;
                statements.push(self.instruction(position, Some(guard), opcode)?);
            }
            (Token::Dotted, _) => {
                let external = self.linkage();
                statements.extend(
                    self.declarations(external)?
                        .into_iter()
                        .map(Statement::Declaration),
                );
            }
            (Token::Word, word) => {
                self.advance();
                if self.eat(":") {
                    statements.extend(self.labeled(position, word)?);
                } else {
                    statements.push(self.instruction(position, None, word)?);
                }
            }
            _ => return self.unexpected("an instruction or `}`"),
        }
        Ok(())
    }

    fn labeled(&mut self, position: Position, name: &'a str) -> Parsed<Option<Statement<'a>>> {
        if self.eat(".callprototype") || self.eat(".calltargets") {
            self.skip_through(";").map(|()| None)
        } else if self.eat(".branchtargets") {
            Ok(Some(Statement::BranchTargets(
                position,
                name,
                self.list(";", Self::name)?,
            )))
        } else {
            Ok(Some(Statement::Label(position, name)))
        }
    }

    fn loc(&mut self) -> Parsed<Loc<'a>> {
        self.advance();
        let (point, mut inlined_at, mut function) = (self.point()?, None, "");
        while self.eat(",") {
            if self.eat("inlined_at") {
                inlined_at = Some(self.point()?);
            } else {
                self.expect("function_name")?;
                function = self.advance();
                self.addend()?;
            }
        }
        Ok(Loc {
            point,
            inlined_at,
            function,
            comment: self.trailing_comment(),
        })
    }

    fn point(&mut self) -> Parsed<Point> {
        Ok([self.natural()?, self.natural()?, self.natural()?])
    }

    fn instruction(
        &mut self,
        position: Position,
        guard: Option<Term<'a>>,
        opcode: &'a str,
    ) -> Parsed<Statement<'a>> {
        let mut modifiers = Vec::new();
        while self.token == Token::Dotted {
            modifiers.push(&self.advance()[1..]);
        }
        let operands = self.list(";", |cursor| match opcode {
            "call" if cursor.eat("(") => cursor.list(")", Self::term).map(Term::List),
            _ => cursor.operand(),
        })?;
        Ok(Statement::Instruction(Instruction {
            position,
            guard,
            opcode,
            modifiers,
            operands,
        }))
    }

    fn operand(&mut self) -> Parsed<Term<'a>> {
        let first = self.term()?;
        if self.eat("|") {
            Ok(Term::Pair(Box::new([first, self.term()?])))
        } else {
            Ok(first)
        }
    }

    fn term(&mut self) -> Parsed<Term<'a>> {
        match (self.token, self.text) {
            (_, "{") => self.terms_until("}").map(Term::List),
            (_, "[") => self.terms_until("]").map(Term::Brackets),
            (_, "!") => {
                self.advance();
                self.name().map(Term::Not)
            }
            (_, "_") => {
                self.advance();
                Ok(Term::Sink)
            }
            (Token::Number, _) | (_, "WARP_SZ" | "(" | "-" | "+" | "~") => {
                self.constant().map(Term::Number)
            }
            (Token::Word, name) => {
                self.advance();
                if self.token == Token::Dotted {
                    return Ok(Term::Component(name, &self.advance()[1..]));
                }
                if self.eat("[") {
                    let index = self.nested(Self::term)?;
                    self.expect("]")?;
                    return Ok(Term::Element(name, Box::new(index)));
                }
                Ok(match self.addend()? {
                    0 => Term::Name(name),
                    offset => Term::Offset(name, offset),
                })
            }
            _ => self.unexpected("an operand"),
        }
    }

    fn terms_until(&mut self, close: &str) -> Parsed<Vec<Term<'a>>> {
        self.advance();
        self.nested(|cursor| cursor.list(close, Self::term))
    }
}
