//! Timing a case on a GPU.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use txbarrier_machine::Dim3;

use super::peers::PeerBuild;
use super::results::{Figure, Row};
use super::suite::{Case, Contender, DriverCall, Fixture, Method, Program};
use super::{ARCH, Programs};
use crate::compile::KERNEL;
use crate::diagnostic::{Diagnostic, Emit};
use crate::example::Shape;
use crate::run::gpu::{Ending, Gpu, Step, Trial};

/// One more than a multiple of four, so that each quartile is a sample.
const SAMPLES: usize = 13;

/// Samples that are thrown away, while the kernel loads and the caches fill.
const WARM_UPS: usize = 2;

/// Measures cases, one kernel at a time.
pub struct Session<'a> {
    gpu: &'a Gpu,
    programs: &'a Programs,
}

impl<'a> Session<'a> {
    pub fn new(gpu: &'a Gpu, programs: &'a Programs) -> Result<Self> {
        let card = gpu.card();
        ensure!(
            card.capability >= ARCH.capability(),
            "the benchmarks need {ARCH}, and {} is older",
            card.name
        );
        Ok(Self { gpu, programs })
    }

    /// A row for each contender that was compiled. One that fails gets a row that says so.
    pub fn measure(&self, case: &Case) -> Result<Vec<Row>> {
        let builds = &self.programs.peers.builds;
        let mut rows = Vec::new();
        for contender in &case.contenders {
            match contender.program {
                Program::Library { .. } => {
                    for build in builds {
                        let row = self.row(case, contender, Some(build))?;
                        let cccl = Some(build.cccl.clone());
                        rows.push(Row { cccl, ..row });
                    }
                }
                Program::Peer { .. } if builds.is_empty() => {}
                _ => rows.push(self.row(case, contender, builds.first())?),
            }
        }
        Ok(rows)
    }

    fn row(&self, case: &Case, contender: &Contender, peers: Option<&PeerBuild>) -> Result<Row> {
        let (mut nanos, mut failure) = (BTreeMap::new(), None);
        for &threads in &case.threads {
            let (trial, timed) = self.plan(case, contender, peers, threads)?;
            match self.gpu.time(trial)? {
                Ending::Timed {
                    nanos: steps,
                    first_buffer,
                } => {
                    let samples = samples(case, &steps[timed], &first_buffer);
                    nanos.insert(threads, Figure::of(samples));
                }
                ending => {
                    failure = Some(self.explain(case, contender, ending)?);
                    break;
                }
            }
        }
        Ok(Row {
            contender: contender.name.clone(),
            cccl: None,
            nanos,
            failure,
        })
    }

    /// The trial, and which of its steps count.
    fn plan(
        &self,
        case: &Case,
        contender: &Contender,
        peers: Option<&PeerBuild>,
        threads: u32,
    ) -> Result<(Trial, Range<usize>)> {
        let count = case.count.get();
        let (counts, warm_ups, samples) = match case.method {
            Method::Difference => (vec![count, count.saturating_mul(2)], WARM_UPS, SAMPLES),
            Method::Whole => (vec![count], WARM_UPS, SAMPLES),
            Method::Reported => (vec![count], 0, 1),
        };
        let block = Some(Dim3::linear(threads));
        let shape = Shape {
            block,
            ..case.launch
        };
        let mut trial = Trial {
            modules: Vec::new(),
            buffers: case.buffers.clone(),
            steps: Vec::new(),
            read_back: case.method == Method::Reported,
        };
        if let Some(fixture) = &case.fixture {
            let before = Program::Ours(fixture.before.clone());
            self.push(&mut trial, &before, peers, shape, &[count])?;
        }
        let first = trial.steps.len() + warm_ups * counts.len();
        let (own_shape, counts) = (
            contender.launch.or(shape),
            counts.repeat(warm_ups + samples),
        );
        self.push(&mut trial, &contender.program, peers, own_shape, &counts)?;
        let timed = first..trial.steps.len();
        if let Some(fixture) = &case.fixture {
            let after = Program::Ours(fixture.after.clone());
            self.push(&mut trial, &after, peers, shape, &[count])?;
        }
        Ok((trial, timed))
    }

    /// Adds a step for each count.
    fn push(
        &self,
        trial: &mut Trial,
        program: &Program,
        peers: Option<&PeerBuild>,
        shape: Shape,
        counts: &[u32],
    ) -> Result<()> {
        let (ptx, kernel) = match program {
            Program::Ours(form) => (&self.programs.ours(form)?.ptx, KERNEL),
            Program::Peer { peer: kernel } | Program::Library { library: kernel } => {
                let peers = peers.context("the peers were not compiled")?;
                (&peers.ptx, kernel.as_str())
            }
            Program::Driver {
                driver: DriverCall::Memcpy,
            } => {
                trial.steps.extend(counts.iter().map(|_| Step::Copy));
                return Ok(());
            }
        };
        let module = trial.modules.len();
        trial.modules.push(ptx.clone());
        trial.steps.extend(counts.iter().map(|&count| Step::Launch {
            module,
            launch: shape.launch(Some(kernel), Vec::new()),
            count,
        }));
        Ok(())
    }

    /// A few words on how a trial failed. If there is more to say, it is printed.
    fn explain(&self, case: &Case, contender: &Contender, ending: Ending) -> Result<String> {
        Ok(match ending {
            Ending::Hung => format!("not finished after {:?}", self.gpu.deadline()),
            Ending::Trapped => "failed its check".to_owned(),
            Ending::AssertionFailed(assertion) => {
                if let (Some(Fixture { after: form, .. }), _) | (None, Program::Ours(form)) =
                    (&case.fixture, &contender.program)
                {
                    let example = &self.programs.ours(form)?.compiled()?.example;
                    let subject = example.subject(ARCH, &self.programs.ours(form)?.ptx);
                    subject.assertion(&assertion).emit();
                }
                "failed its check".to_owned()
            }
            Ending::Faulted(why) | Ending::Refused(why) | Ending::HostCheckFailed(why) => {
                Diagnostic::new(format!("{}, {}: {why}", case.name, contender.name)).emit();
                "could not run".to_owned()
            }
            Ending::Finished(_) | Ending::Timed { .. } | Ending::Counted(_) => {
                unreachable!("the trial failed")
            }
        })
    }
}

fn samples(case: &Case, steps: &[f64], first_buffer: &[u8]) -> Vec<f64> {
    match case.method {
        Method::Difference => {
            let per_phase =
                |&[once, twice]: &[f64; 2]| (twice - once) / f64::from(case.count.get());
            steps.as_chunks().0.iter().map(per_phase).collect()
        }
        Method::Whole => steps.to_vec(),
        Method::Reported => {
            let words = first_buffer.as_chunks().0.iter();
            words
                .map(|&bytes| u64::from_le_bytes(bytes) as f64)
                .collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::Suite;

    fn case(method: &str) -> Case {
        let text = format!(
            "case = [{{ name = 'a', title = 'A', method = '{method}', threads = [1], count = 100, \
             buffers = [16], contenders = [] }}]"
        );
        Suite::parse(&text).unwrap().cases.remove(0)
    }

    #[test]
    fn a_difference_leaves_out_what_a_launch_costs_once() {
        let steps = [9000.0, 13_000.0, 4500.0, 8600.0];
        assert_eq!(samples(&case("difference"), &steps, &[]), [40.0, 41.0]);
    }

    #[test]
    fn reported_times_come_from_the_buffer() {
        let buffer = [700_u64.to_le_bytes(), 900_u64.to_le_bytes()].concat();
        assert_eq!(samples(&case("reported"), &[5.0], &buffer), [700.0, 900.0]);
    }
}
