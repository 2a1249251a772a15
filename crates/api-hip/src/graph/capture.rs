//! Stream capture: which calls it records, and which spoil it.

use std::thread::{self, ThreadId};

use ironwave_core::backend::observer::{Call, GraphRole};
use ironwave_core::surface::{Capture, CaptureError};

use super::{GraphState, Item};
use crate::error::require;
use crate::event::Record;
use crate::handle::c_enum;
use crate::state::State;
use crate::work::Work;
use crate::{Error, ErrorCode, Graph, GraphNode, Hip, NodeParams, Result, Stream};

c_enum! {
    /// `hipStreamCaptureMode`: whose allocations, frees and device waits a capture forbids.
    StreamCaptureMode: "hipStreamCaptureMode" {
        Global = 0,
        ThreadLocal = 1,
        Relaxed = 2,
    }
}

/// The state of a stream's capture, from `hipStreamGetCaptureInfo_v2`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CaptureInfo {
    /// Whether the capture is spoilt, and can only be ended.
    pub is_invalidated: bool,
    /// A number that no other capture has had.
    pub id: u64,
    /// The graph so far.
    pub graph: Graph,
    /// The nodes that the stream's next node will wait for.
    pub dependencies: Vec<GraphNode>,
}

pub(crate) struct Recording {
    pub(super) capture: Capture<Item>,
    id: u64,
    mode: StreamCaptureMode,
    thread: ThreadId,
    /// Whether the caller gave the graph, and so keeps it whatever happens.
    is_borrowed: bool,
}

impl From<CaptureError> for Error {
    fn from(error: CaptureError) -> Self {
        match error {
            CaptureError::Unjoined(_) => ErrorCode::StreamCaptureUnjoined
                .because("a stream joined the capture, and the first never waited for its work"),
            _ => {
                ErrorCode::StreamCaptureInvalidated.because(format!("the capture failed: {error}"))
            }
        }
    }
}

fn not_capturing() -> Error {
    ErrorCode::IllegalState.because("the stream is not capturing")
}

impl State {
    fn recording(&mut self, graph: Graph) -> Result<&mut Recording> {
        match self.graphs.get_mut(graph)? {
            GraphState::Capturing(recording) => Ok(recording),
            _ => Err(not_capturing()),
        }
    }

    /// The graph that `stream` is captured into, and the stream's number in the capture.
    fn membership(&mut self, stream: Stream) -> Result<(Option<Graph>, u64)> {
        let stream = self.resolve(stream)?;
        Ok((self.streams.get(stream)?.capture, stream.0 as u64))
    }

    pub fn is_capturing(&mut self, stream: Stream) -> Result<bool> {
        Ok(self.membership(stream)?.0.is_some())
    }

    pub fn capture_id(&self, graph: Graph) -> Option<u64> {
        match self.graphs.0.get(&graph)? {
            GraphState::Capturing(recording) => Some(recording.id),
            _ => None,
        }
    }

    /// The role of a command that is not captured, if its thread is in the middle of a capture.
    pub fn role_beside_capture(&self, is_default_queue: bool) -> Option<GraphRole> {
        self.captures.iter().rev().find_map(|graph| {
            let GraphState::Capturing(recording) = self.graphs.0.get(graph)? else {
                return None;
            };
            (recording.thread == thread::current().id()).then_some(GraphRole::Beside {
                capture: recording.id,
                is_default_queue,
            })
        })
    }

    /// Spoils a capture, and gives the error for the call that did it.
    pub fn spoil(&mut self, graph: Graph, code: ErrorCode, cause: &'static str) -> Error {
        if let Ok(recording) = self.recording(graph) {
            recording.capture.invalidate(cause);
        }
        code.because(cause)
    }

    /// Refuses a call that a graph would not repeat, where the capture modes say so.
    pub fn refuse_while_capturing(&mut self, what: &'static str) -> Result {
        let mut result = Ok(());
        for graph in self.captures.clone() {
            let ours = self.thread().capture_mode;
            let Recording { mode, thread, .. } = *self.recording(graph)?;
            let is_own = thread == thread::current().id();
            let forbids = match (ours, mode) {
                (StreamCaptureMode::Relaxed, _) | (_, StreamCaptureMode::Relaxed) => false,
                (StreamCaptureMode::Global, StreamCaptureMode::Global) => true,
                _ => is_own,
            };
            if forbids {
                result = Err(self.spoil(graph, ErrorCode::StreamCaptureUnsupported, what));
            }
        }
        result
    }

    fn blocking_capture(&self, device: usize) -> Option<Graph> {
        self.captures.first()?;
        let mut streams = self.streams.0.values();
        streams.find_map(|s| s.capture.filter(|_| s.device == device && s.is_blocking()))
    }

    /// Refuses work on a null stream that would have to wait for a capturing stream.
    pub fn refuse_implicit_capture(&mut self, device: usize) -> Result {
        let cause = "the null stream was used while a blocking stream was capturing";
        match self.blocking_capture(device) {
            Some(graph) => Err(self.spoil(graph, ErrorCode::StreamCaptureImplicit, cause)),
            None => Ok(()),
        }
    }

    pub fn capture(&mut self, stream: Stream, work: Work) -> Result {
        self.outlive_lock(&work);
        let (graph, member) = self.membership(stream)?;
        let graph = graph.ok_or_else(not_capturing)?;
        let is_empty = match &work.params {
            NodeParams::Memcpy(copy) => copy.extent.is_empty(),
            NodeParams::Memset(fill) => fill.extent.is_empty(),
            _ => false,
        };
        let work = work.into_node(self.context.runtime(), self.capture_id(graph));
        let handle = self.mint.next();
        let capture = &mut self.recording(graph)?.capture;
        capture.validity()?;
        if !is_empty {
            let original = None;
            let id = capture.add(
                member,
                Item {
                    handle,
                    original,
                    work,
                },
            )?;
            self.nodes.0.insert(handle, (graph, id));
        }
        Ok(())
    }

    /// What recording an event on `stream` gives, if that is capturing.
    pub fn captured_record(&mut self, stream: Stream) -> Result<Option<Record>> {
        let (Some(graph), member) = self.membership(stream)? else {
            return Ok(None);
        };
        let Recording { capture, id, .. } = self.recording(graph)?;
        capture.validity()?;
        Ok(Some(Record::Captured(
            graph,
            *id,
            capture.frontier(member).to_vec(),
        )))
    }

    /// Makes `stream` wait for `record` if either is in a capture, and says whether that was so.
    pub fn wait_in_capture(&mut self, stream: Stream, record: &Record) -> Result<bool> {
        let (ours, member) = self.membership(stream)?;
        match (record, ours) {
            (&Record::Captured(graph, id, ref nodes), _) if self.capture_id(graph) == Some(id) => {
                if let Some(ours) = ours.filter(|&ours| ours != graph) {
                    let cause = "a stream waited for an event of another capture";
                    return Err(self.spoil(ours, ErrorCode::StreamCaptureMerge, cause));
                }
                if stream <= Stream::LEGACY {
                    let cause = "the null stream waited for a captured event";
                    return Err(self.spoil(graph, ErrorCode::StreamCaptureImplicit, cause));
                }
                self.recording(graph)?.capture.join(member, nodes);
                self.stream(stream)?.capture = Some(graph);
                Ok(true)
            }
            (Record::Live(_), Some(ours)) => {
                let cause = "a capturing stream waited for an event from outside its capture";
                Err(self.spoil(ours, ErrorCode::StreamCaptureIsolation, cause))
            }
            _ => Ok(ours.is_some()),
        }
    }

    /// Ends the capture that a stream which is going away began.
    pub fn leave_capture(&mut self, stream: Stream) {
        if let Ok((Some(graph), member)) = self.membership(stream)
            && self
                .recording(graph)
                .is_ok_and(|r| r.capture.origin() == member)
        {
            self.spoil(graph, ErrorCode::IllegalState, "its stream was destroyed");
            let _ = self.end_capture(graph);
        }
    }

    fn end_capture(&mut self, graph: Graph) -> Result<Graph> {
        self.captures.retain(|&other| other != graph);
        for stream in self.streams.0.values_mut() {
            stream.capture.take_if(|ours| *ours == graph);
        }
        let entry = self.graphs.get_mut(graph)?;
        let plain = GraphState::Plain(entry.body().clone());
        let GraphState::Capturing(recording) = std::mem::replace(entry, plain) else {
            return Err(not_capturing());
        };
        let finished = recording.capture.finish();
        if finished.is_err() && !recording.is_borrowed {
            self.destroy_graph(graph);
        }
        Ok(finished.map(|_| graph)?)
    }

    fn begin_capture(
        &mut self,
        stream: Stream,
        mode: StreamCaptureMode,
        into: Option<(Graph, &[GraphNode])>,
    ) -> Result {
        let cause = "the null stream cannot be captured";
        ErrorCode::StreamCaptureUnsupported.unless(stream > Stream::LEGACY, cause)?;
        let (current, member) = self.membership(stream)?;
        ErrorCode::IllegalState.unless(current.is_none(), "the stream is capturing already")?;
        let mut capture = Capture::new(member);
        if let Some((graph, dependencies)) = into {
            capture.join(member, &self.ids(graph, dependencies)?);
            let given = self.graphs.get_mut(graph)?;
            require(
                matches!(given, GraphState::Plain(_)),
                "a node or a capture owns the graph",
            )?;
            std::mem::swap(capture.graph_mut(), given.body_mut());
        }
        self.capture_count += 1;
        let recording = Recording {
            capture,
            id: self.capture_count,
            mode,
            thread: thread::current().id(),
            is_borrowed: into.is_some(),
        };
        let graph = into.map_or_else(|| self.mint.next(), |(graph, _)| graph);
        self.graphs
            .0
            .insert(graph, GraphState::Capturing(recording));
        self.captures.push(graph);
        self.stream(stream)?.capture = Some(graph);
        Ok(())
    }
}

impl Hip {
    /// `hipStreamBeginCapture`
    ///
    /// # Examples
    /// ```
    /// use ironwave::hip::{Hip, StreamCaptureMode};
    ///
    /// let hip = Hip::new(&ironwave::open()?)?;
    /// let (stream, bytes) = (hip.stream_create()?, hip.malloc(4)?);
    /// hip.stream_begin_capture(stream, StreamCaptureMode::Global)?;
    /// hip.memset_async(bytes, 7, 4, stream)?;
    /// let graph = hip.stream_end_capture(stream)?;
    ///
    /// hip.graph_launch(hip.graph_instantiate(graph)?, stream)?;
    /// let mut host = [0u8; 4];
    /// hip.memcpy_dtoh_async(&mut host, bytes, stream)?;
    /// assert_eq!(host, [7; 4]);
    /// # Ok::<(), ironwave::hip::Error>(())
    /// ```
    ///
    /// # Errors
    /// `StreamCaptureUnsupported` for the null stream, and `IllegalState` if it is capturing.
    pub fn stream_begin_capture(&self, stream: Stream, mode: StreamCaptureMode) -> Result {
        self.state().begin_capture(stream, mode, None)
    }

    /// `hipStreamBeginCaptureToGraph`
    ///
    /// # Errors
    /// Those of [`Hip::stream_begin_capture`], and `InvalidValue` if a node or a capture owns the
    /// graph, or a dependency is not in it.
    pub fn stream_begin_capture_to_graph(
        &self,
        stream: Stream,
        graph: Graph,
        dependencies: &[GraphNode],
        mode: StreamCaptureMode,
    ) -> Result {
        self.state()
            .begin_capture(stream, mode, Some((graph, dependencies)))
    }

    /// `hipStreamEndCapture`
    ///
    /// # Errors
    /// `IllegalState` if it is not capturing, `StreamCaptureUnmatched` or
    /// `StreamCaptureWrongThread` if another stream or thread began it. `StreamCaptureInvalidated`
    /// if it is spoilt, and `StreamCaptureUnjoined` if it never waited for a stream that joined;
    /// those two end it.
    pub fn stream_end_capture(&self, stream: Stream) -> Result<Graph> {
        let _call = Call::enter("hipStreamEndCapture");
        let mut state = self.state();
        let (graph, member) = state.membership(stream)?;
        let graph = graph.ok_or_else(not_capturing)?;
        let recording = state.recording(graph)?;
        let cause = "the capture began on another stream";
        ErrorCode::StreamCaptureUnmatched.unless(recording.capture.origin() == member, cause)?;
        let may_end = recording.mode == StreamCaptureMode::Relaxed
            || recording.thread == thread::current().id();
        ErrorCode::StreamCaptureWrongThread.unless(may_end, "another thread began the capture")?;
        let ended = state.end_capture(graph);
        ended.inspect(|graph| state.track("graph", graph.0, 0))
    }

    /// `hipStreamGetCaptureInfo_v2`, and `hipStreamIsCapturing`: `None` if it is not capturing.
    ///
    /// # Errors
    /// `StreamCaptureImplicit` for the null stream while a blocking stream is capturing.
    pub fn stream_get_capture_info(&self, stream: Stream) -> Result<Option<CaptureInfo>> {
        let mut state = self.state();
        let device = state.stream(stream)?.device;
        let is_implicit = stream <= Stream::LEGACY && state.blocking_capture(device).is_some();
        ErrorCode::StreamCaptureImplicit.unless(!is_implicit, "a blocking stream is capturing")?;
        let (Some(graph), member) = state.membership(stream)? else {
            return Ok(None);
        };
        let Recording { capture, id, .. } = state.recording(graph)?;
        let frontier = capture.frontier(member).to_vec();
        Ok(Some(CaptureInfo {
            is_invalidated: capture.validity().is_err(),
            id: *id,
            graph,
            dependencies: state.graphs.get(graph)?.handles(frontier),
        }))
    }

    /// `hipStreamUpdateCaptureDependencies`: adds to them, or with `replace` sets them.
    ///
    /// # Errors
    /// `IllegalState` if it is not capturing, and `InvalidValue` if a node is of another graph.
    pub fn stream_update_capture_dependencies(
        &self,
        stream: Stream,
        dependencies: &[GraphNode],
        replace: bool,
    ) -> Result {
        let mut state = self.state();
        let (graph, member) = state.membership(stream)?;
        let graph = graph.ok_or_else(not_capturing)?;
        let ids = state.ids(graph, dependencies)?;
        let capture = &mut state.recording(graph)?.capture;
        match replace {
            true => capture.set_frontier(member, &ids),
            false => capture.join(member, &ids),
        }
        Ok(())
    }

    /// Fails, and spoils the captures, where their modes forbid a call that allocates.
    #[doc(hidden)]
    pub fn refuse_while_capturing(&self, what: &'static str) -> Result {
        self.state().refuse_while_capturing(what)
    }

    /// Fails, and spoils its capture, if `stream` is in one.
    #[doc(hidden)]
    pub fn refuse_capturing_stream(&self, stream: Stream) -> Result {
        self.state().route(stream).map(drop)
    }

    /// `hipThreadExchangeStreamCaptureMode`: returns the mode that the thread had.
    pub fn thread_exchange_stream_capture_mode(
        &self,
        mode: StreamCaptureMode,
    ) -> StreamCaptureMode {
        std::mem::replace(&mut self.state().thread().capture_mode, mode)
    }
}
