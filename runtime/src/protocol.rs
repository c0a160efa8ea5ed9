//! What the stand-in and the tool say to each other. Both compile this file.
//!
//! The stand-in sends a call. The tool sends orders until one ends the call.

use std::io::{self, Read, Write};

/// The environment variable that holds the path of the tool's socket.
pub const SOCKET: &str = "TXBARRIER_SOCKET";

/// The most words that a CUDA function takes.
pub const ARGUMENTS: usize = 12;

/// Words and bytes.
///
/// A call's words are its thread, whether the process was forked, and then its arguments; its
/// bytes are the function's name. An order's words are one of [`order`], and then its operands.
pub struct Message {
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
}

pub mod order {
    /// An address and a length. The reply's bytes are that memory.
    pub const READ: u64 = 0;
    /// An address. The reply's bytes are the C string there.
    pub const READ_TEXT: u64 = 1;
    /// An address, at which the bytes are stored.
    pub const WRITE: u64 = 2;
    /// An address or zero, and a length. The reply is the address of zeroed memory, or zero.
    pub const MAP: u64 = 3;
    /// An address and a length.
    pub const RETIRE: u64 = 4;
    /// The bytes name a CUDA function. The reply is its address, or zero.
    pub const FIND: u64 = 5;
    /// The bytes go to C's `stdout`.
    pub const PRINT: u64 = 6;
    /// Ends the call with a value.
    pub const RETURN: u64 = 7;
    /// Ends the call with zero, after it has called a function with three arguments.
    pub const CALL_BACK: u64 = 8;
    /// Ends the process with a status.
    pub const EXIT: u64 = 9;
}

pub fn send(stream: &mut impl Write, words: &[u64], bytes: &[u8]) -> io::Result<()> {
    let lengths = [words.len() as u64, bytes.len() as u64];
    let words = lengths.iter().chain(words);
    let mut message = Vec::from_iter(words.flat_map(|word| word.to_ne_bytes()));
    message.extend_from_slice(bytes);
    stream.write_all(&message)
}

pub fn receive(stream: &mut impl Read) -> io::Result<Message> {
    let mut word = || {
        let mut bytes = [0; 8];
        stream.read_exact(&mut bytes)?;
        io::Result::Ok(u64::from_ne_bytes(bytes))
    };
    let (count, len) = (word()?, word()?);
    let words = (0..count).map(|_| word()).collect::<Result<_, _>>()?;
    let mut bytes = vec![0; len as usize];
    stream.read_exact(&mut bytes)?;
    Ok(Message { words, bytes })
}
