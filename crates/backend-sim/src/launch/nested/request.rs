//! Answers the requests of a wave that has trapped to enqueue a kernel or to use an event.

use ironwave_amdgpu::enqueue::Request;
use ironwave_amdgpu_isa::Wave;

use super::job::{Job, largest_group};
use super::state::{NestedState, Order, Wait};
use crate::launch::Dispatch;
use ironwave_observe::WaveId;

/// The most words of one request: a block as large as private memory, and as many events.
const MAX_WORDS: usize = 32 << 10;
const NULL_EVENT: u64 = u64::MAX;

/// Why a request fails, as OpenCL C's number for it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    Resources = -5,
    ArgumentSize = -51,
    WaitList = -57,
    EventAllocation = -100,
    Other = -101,
    Queue = -102,
    Range = -160,
    QueueFull = -161,
}

/// What a work-item has sent ahead of a request.
pub(super) struct Words(std::vec::IntoIter<u64>);

impl Words {
    pub fn take(&mut self) -> Result<u64, Refusal> {
        self.0.next().ok_or(Refusal::Other)
    }

    /// A count, and that many words.
    pub fn list(&mut self) -> Result<Vec<u64>, Refusal> {
        (0..self.take()?).map(|_| self.take()).collect()
    }

    pub fn rest(&mut self) -> impl Iterator<Item = u64> {
        &mut self.0
    }
}

pub(in crate::launch) fn serve(dispatch: &Dispatch, id: WaveId, wave: &mut Wave) {
    let (mut own, mut none);
    let (state, member) = match &dispatch.nested {
        Some(link) => {
            own = link.state.lock();
            (&mut *own, link.member)
        }
        // With no queue there can be no child and no event, so there is nothing to remember.
        None => {
            none = NestedState::new(None, Vec::new());
            (&mut none, super::ROOT)
        }
    };
    let mut answers = [*wave.vgpr(4), *wave.vgpr(5)];
    for lane in ironwave_observe::mask::bits(wave.exec()).map(|lane| lane as usize) {
        let word = u64::from(wave.vgpr(3)[lane]) << 32 | u64::from(wave.vgpr(2)[lane]);
        let sender = (member, id.group, id.index, lane);
        let request = Request::from_number(wave.vgpr(0)[lane]);
        if request == Some(Request::Send) {
            let sent = state.sent.entry(sender).or_default();
            sent.extend((sent.len() <= MAX_WORDS).then_some(word));
            continue;
        }
        let sent = state.sent.remove(&sender).unwrap_or_default();
        let asker = Asker {
            dispatch,
            member,
            group: id.group,
        };
        let answer = match request {
            _ if sent.len() > MAX_WORDS => Err(Refusal::Resources),
            Some(request) => asker.answer(state, request, word, Words(sent.into_iter())),
            None => Err(Refusal::Other),
        };
        let answer = answer.unwrap_or_else(|refusal| refusal as i64 as u64);
        (answers[0][lane], answers[1][lane]) = (answer as u32, (answer >> 32) as u32);
    }
    wave.set_vgpr(4, &answers[0]);
    wave.set_vgpr(5, &answers[1]);
}

struct Asker<'a> {
    dispatch: &'a Dispatch,
    member: u64,
    group: [usize; 3],
}

impl Asker<'_> {
    fn answer(
        &self,
        state: &mut NestedState,
        request: Request,
        word: u64,
        mut sent: Words,
    ) -> Result<u64, Refusal> {
        match request {
            Request::Marker | Request::Enqueue => {
                let queue = state.queue(word).ok_or(Refusal::Queue)?;
                let mut order = Order {
                    parent: self.member,
                    wants_event: sent.take()? != 0,
                    after: sent.list()?,
                    wait: Wait::Nothing,
                    job: None,
                };
                if request == Request::Enqueue {
                    order.wait = match sent.take()? {
                        0 => Wait::Nothing,
                        1 => Wait::Kernel,
                        2 => Wait::Group(self.group),
                        _ => return Err(Refusal::Other),
                    };
                    let entry = state.block(&self.dispatch.entry, sent.take()?)?;
                    order.job = Some(Job::read(entry, &mut sent)?);
                }
                return state.enqueue(&queue, order);
            }
            Request::DefaultQueue => return Ok(state.default.as_ref().map_or(0, |it| it.id)),
            Request::CreateEvent => return Ok(state.create_user_event().unwrap_or(NULL_EVENT)),
            Request::IsEvent => return Ok(state.is_event(word).into()),
            Request::LargestGroup => {
                return Ok(largest_group(&*state.block(&self.dispatch.entry, word)?) as u64);
            }
            Request::RetainEvent => state.count_references(word, 1),
            Request::ReleaseEvent => state.count_references(word, -1),
            Request::SetEvent => state.set_user_event(word, sent.take()? as i32),
            Request::CaptureEvent => {
                let (which, address) = (usize::from(sent.take()? != 0), sent.take()?);
                return state.capture(word, which, address).ok_or(Refusal::Other);
            }
            Request::Send => {}
        }
        Ok(0)
    }
}
