//! What the line that opens a TORCH_TRACE record means for the scan of its payload.

use super::block::Block;
use super::message::{MessageBlock, Subject};
use super::{Opening, TextScanner};
use crate::index::span::Position;
use crate::parse::origin;
use crate::parse::trace_record::{self, Content};

#[derive(Clone)]
pub struct RecordLine {
    text: Box<[u8]>,
    /// Where its JSON starts.
    json: usize,
    at: Position,
}

impl TextScanner {
    pub(super) fn record(&mut self, line: &[u8], json: usize, at: Position) -> Opening {
        self.headers.leave_record();
        self.skipping_payload = !trace_record::name(&line[json..]).is_some_and(trace_record::is_useful);
        if self.skipping_payload {
            self.undecided =
                trace_record::may_hold_graph(&line[json..]).then(|| RecordLine { text: line.into(), json, at });
            return Opening::Boundary;
        }
        self.read_record(line, json, at)
    }

    fn read_record(&mut self, line: &[u8], json: usize, at: Position) -> Opening {
        self.skipping_payload = false;
        let Some((mut record, torch)) = trace_record::parse(&line[json..]).zip(origin::torch_prefix(&line[..json]))
        else {
            return Opening::Boundary;
        };
        record.origin = trace_record::with_process(record.origin, &line[..torch.end]);
        let subject = match record.content {
            Content::Graphs => {
                self.headers.enter_record(record.name, record.origin, at);
                return Opening::Boundary;
            }
            Content::Metrics(summary) => return Opening::Metrics(summary, record.origin),
            Content::Document => Subject::Document(record.name.as_str().into()),
            Content::Event(kind) => Subject::Event(kind),
        };
        Opening::Block(Block::Message(MessageBlock::payload(
            subject,
            &record.name,
            record.origin,
            line,
            torch.start,
            at,
        )))
    }

    /// Enters the undecided record, if `line` of its payload starts a graph.
    pub(super) fn decide_record(&mut self, line: &[u8]) {
        if let Some(record) = self.undecided.take_if(|_| !line.trim_ascii().is_empty())
            && trace_record::starts_graph(line)
        {
            self.read_record(&record.text, record.json, record.at);
        }
    }
}
