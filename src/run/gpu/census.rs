//! Many launches of one kernel in the worker, and how often each outcome came.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use txbarrier_machine::Argument;

use super::driver::{Device, Module};
use super::failure_report::FailureReport;
use super::protocol::{Census, Ending};

pub fn take(device: &Device, module: &Module, census: &Census) -> Result<Ending> {
    let failure = FailureReport::new(device)?;
    failure.connect(module, &census.ptx)?;
    let (mut buffers, mut parameters) = (Vec::new(), Vec::new());
    for argument in &census.launch.arguments {
        parameters.push(match argument {
            Argument::Value(bytes) => bytes.clone(),
            Argument::Buffer { len, residence, .. } => {
                let buffer = device.allocate(usize::try_from(*len)?, &[], *residence)?;
                buffers.push_mut(buffer).address().to_le_bytes().into()
            }
            _ => bail!("a census takes only numbers and buffers"),
        });
    }
    let Some(outcomes) = buffers.last() else {
        bail!("a census needs a buffer for its outcomes");
    };
    let mut counts = BTreeMap::<Vec<u8>, u64>::new();
    for number in 0..census.launches {
        let last = parameters.pop().unwrap_or_default();
        ensure!(
            last.len() == size_of::<u32>(),
            "the last argument is no u32"
        );
        parameters.push(number.to_le_bytes().into());
        buffers.iter().try_for_each(|buffer| buffer.clear())?;
        module.launch(&census.launch, &parameters)?;
        if let Some(ending) = failure.await_failure(device) {
            return Ok(ending);
        }
        count(&outcomes.read()?, census.outcome_bytes, &mut counts);
    }
    Ok(Ending::Counted(counts.into_iter().collect()))
}

/// Neighbours mostly agree, so each stretch of equal outcomes is looked up once.
fn count(mut bytes: &[u8], size: usize, counts: &mut BTreeMap<Vec<u8>, u64>) {
    while let Some(outcome) = bytes.get(..size) {
        let mut stretch = 0;
        while bytes.starts_with(outcome) {
            bytes = &bytes[size..];
            stretch += 1;
        }
        match counts.get_mut(outcome) {
            Some(count) => *count += stretch,
            None => _ = counts.insert(outcome.to_vec(), stretch),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_outcome_is_counted_once() {
        let mut counts = BTreeMap::from([(vec![0, 1], 10)]);
        count(&[0, 1, 0, 1, 1, 0, 0, 1, 1, 1], 2, &mut counts);
        let expected = [(vec![0, 1], 13), (vec![1, 0], 1), (vec![1, 1], 1)];
        assert_eq!(counts, expected.into());
    }
}
