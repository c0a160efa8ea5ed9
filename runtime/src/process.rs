//! The tool's end of the connection to one process.

use std::io::{self, BufReader, Read, Write};

use crate::protocol::{self, ARGUMENTS, Message, order};

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

/// A process that has loaded the stand-in. Every method fails once the process has gone.
pub struct Process(BufReader<Box<dyn Stream>>);

/// One call of a CUDA function. Its thread waits until the call is ended.
pub struct Call {
    /// The function's symbol.
    pub name: String,
    /// Tells apart the threads of the process.
    pub thread: u64,
    /// Whether the process is a fork of one that had called CUDA, or registered its kernels.
    pub is_forked: bool,
    /// The words that the C ABI passes. Bits that the function does not take are arbitrary.
    pub arguments: [u64; ARGUMENTS],
}

impl Process {
    pub(crate) fn new(stream: impl Read + Write + Send + 'static) -> Self {
        Self(BufReader::new(Box::new(stream)))
    }

    /// Waits for the next call.
    pub fn next_call(&mut self) -> io::Result<Call> {
        let Message { words, bytes } = protocol::receive(&mut self.0)?;
        let words: [u64; ARGUMENTS + 2] = words.try_into().or(Err(io::ErrorKind::InvalidData))?;
        let [thread, is_forked, arguments @ ..] = words;
        Ok(Call {
            name: String::from_utf8_lossy(&bytes).into_owned(),
            thread,
            is_forked: is_forked != 0,
            arguments,
        })
    }

    /// Reads memory. A bad address kills the process, as it would in CUDA's own runtime.
    pub fn read(&mut self, address: u64, len: u64) -> io::Result<Vec<u8>> {
        Ok(self.ask(&[order::READ, address, len], &[])?.bytes)
    }

    /// Reads a C string.
    pub fn read_text(&mut self, address: u64) -> io::Result<String> {
        let bytes = self.ask(&[order::READ_TEXT, address], &[])?.bytes;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Writes memory.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.tell(&[order::WRITE, address], bytes)
    }

    /// Maps zeroed pages, at a given address or at any, if there is room.
    pub fn map(&mut self, address: Option<u64>, len: u64) -> io::Result<Option<u64>> {
        self.ask_address(&[order::MAP, address.unwrap_or(0), len], &[])
    }

    /// Frees pages, and keeps their addresses from being used again.
    pub fn retire(&mut self, address: u64, len: u64) -> io::Result<()> {
        self.tell(&[order::RETIRE, address, len], &[])
    }

    /// The address of the stand-in's function of this name.
    pub fn find(&mut self, name: &str) -> io::Result<Option<u64>> {
        self.ask_address(&[order::FIND], name.as_bytes())
    }

    /// Prints through the process's own `stdout`, so that its output keeps its order.
    pub fn print(&mut self, text: &str) -> io::Result<()> {
        self.tell(&[order::PRINT], text.as_bytes())
    }

    /// Ends the call with a value.
    pub fn answer(&mut self, value: u64) -> io::Result<()> {
        self.tell(&[order::RETURN, value], &[])
    }

    /// Ends the call with zero, once its thread has run a function of the program.
    pub fn call_back(&mut self, function: u64, [a, b, c]: [u64; 3]) -> io::Result<()> {
        self.tell(&[order::CALL_BACK, function, a, b, c], &[])
    }

    /// Ends the process, which flushes its output and runs no more of the program.
    pub fn exit(&mut self, status: u8) -> io::Result<()> {
        self.tell(&[order::EXIT, status.into()], &[])
    }

    fn tell(&mut self, words: &[u64], bytes: &[u8]) -> io::Result<()> {
        protocol::send(self.0.get_mut(), words, bytes)
    }

    fn ask(&mut self, words: &[u64], bytes: &[u8]) -> io::Result<Message> {
        self.tell(words, bytes)?;
        protocol::receive(&mut self.0)
    }

    fn ask_address(&mut self, words: &[u64], bytes: &[u8]) -> io::Result<Option<u64>> {
        let reply = self.ask(words, bytes)?;
        Ok(reply.words.first().copied().filter(|&it| it != 0))
    }
}
