//! The saved form: the setup and the log, from which everything else is rebuilt.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::checkpoint::Checkpoint;
use super::event::Event;
use super::{Experiment, Setup};
use crate::algorithm::Settings;
use crate::capacity::MAX_FILE_BYTES;
use crate::error::{Error, Result, invalid, require};
use crate::model::{Features, Request};

const FORMAT: &str = "lepsbai_fast.experiment";
const VERSION: u64 = 2;

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    format: String,
    version: u64,
    settings: Cow<'a, Settings>,
    model_check: bool,
    /// With the log, this fixes the random state.
    seed: u64,
    earlier_models: u64,
    features: Cow<'a, Features>,
    notes: Box<RawValue>,
    /// Follows from the log; it is here to be read, and as a check.
    pending: Vec<(u64, Vec<Request>)>,
    log: Cow<'a, [Event]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    checkpoint: Option<Cow<'a, Checkpoint>>,
}

impl Experiment {
    fn pending_pairs(&self) -> Vec<(u64, Vec<Request>)> {
        self.pending().into_iter().map(|batch| (batch.id, batch.requests().to_vec())).collect()
    }

    /// The settings as they are now.
    pub fn settings_json(&self) -> String {
        serde_json::to_string(&self.settings).expect("settings are plain data")
    }

    pub fn to_json(&self) -> Result<String> {
        let setup = &self.setup;
        let file = File {
            format: FORMAT.to_owned(),
            version: VERSION,
            settings: Cow::Borrowed(&setup.settings),
            model_check: setup.model_check,
            seed: setup.seed,
            earlier_models: setup.earlier_models,
            features: Cow::Borrowed(&setup.features),
            notes: RawValue::from_string(setup.notes.clone()).map_err(|error| invalid!("notes: {error}"))?,
            pending: self.pending_pairs(),
            log: Cow::Borrowed(&self.log),
            checkpoint: self.checkpoint.as_ref().map(Cow::Borrowed),
        };
        let mut bytes = Vec::new();
        file.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, Lines::default()))
            .map_err(|error| invalid!("{error}"))?;
        require!(
            bytes.len() < MAX_FILE_BYTES,
            "the experiment needs {} bytes; the limit for a file is {MAX_FILE_BYTES}",
            bytes.len()
        );
        Ok(String::from_utf8(bytes).expect("JSON is UTF-8") + "\n")
    }

    /// Refuses to be saved over `bytes`, if those hold measurements that this experiment lacks.
    pub fn check_supersedes(&self, bytes: &[u8]) -> Result<()> {
        let (file, mut own) = (File::read(bytes)?, self.log.iter());
        let mut theirs = file.log.iter().filter(|event| event.has_measurements());
        require!(theirs.all(|event| own.any(|it| it == event)), "it holds measurements that this experiment lacks");
        Ok(())
    }

    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        let File {
            version,
            settings,
            model_check,
            seed,
            earlier_models,
            features,
            notes,
            pending,
            log,
            checkpoint,
            ..
        } = File::read(bytes)?;
        let (features, settings, notes) = (features.into_owned(), settings.into_owned(), notes.get().to_owned());
        let (setup, mut log) =
            (Setup { features, settings, model_check, seed, earlier_models, notes }, log.into_owned());
        // Version 1 did not mark which batches came before a change of model, so none of them is evidence.
        if version == 1 && earlier_models > 0 && !log.iter().any(|event| matches!(event, Event::End(_))) {
            log.push(Event::Restart);
        }
        let experiment = Self::replay(setup, log, checkpoint.map(Cow::into_owned)).map_err(|error| match error {
            Error::Invalid(reason) => invalid!("the saved experiment is damaged: {reason}"),
            Error::Interrupted => error,
        })?;
        require!(
            experiment.pending_pairs() == pending,
            "the saved experiment is damaged: its log and its pending batches disagree"
        );
        Ok(experiment)
    }
}

impl File<'_> {
    fn read(bytes: &[u8]) -> Result<Self> {
        let damaged = |error| invalid!("this is not a whole saved experiment: {error}");
        let file = serde_json::from_slice::<Self>(bytes);
        // A file of another kind or version should be named as such, and not as damaged.
        let header = match &file {
            Ok(file) => Header { format: file.format.clone(), version: file.version },
            Err(_) => serde_json::from_slice(bytes).map_err(damaged)?,
        };
        require!(header.format == FORMAT, "this is not a saved experiment: its format is {:?}", header.format);
        require!(
            (1..=VERSION).contains(&header.version),
            "the file has format version {}, and this release reads up to version {VERSION}; upgrade lepsbai_fast",
            header.version
        );
        file.map_err(damaged)
    }
}

/// A line for each field of the file, and for each entry of a field that is a list.
#[derive(Default)]
struct Lines {
    depth: usize,
}

impl Lines {
    fn separate<W: ?Sized + std::io::Write>(
        &self,
        writer: &mut W,
        first: bool,
        breaks_at: usize,
    ) -> std::io::Result<()> {
        let separator = if first { "" } else { "," };
        if self.depth == breaks_at {
            write!(writer, "{separator}\n{}", "  ".repeat(self.depth))
        } else {
            writer.write_all(separator.as_bytes())
        }
    }
}

macro_rules! nesting {
    ($($method:ident: $step:ident, $text:literal;)*) => {$(
        fn $method<W: ?Sized + std::io::Write>(&mut self, writer: &mut W) -> std::io::Result<()> {
            self.depth = self.depth.$step(1);
            writer.write_all($text)
        }
    )*};
}

impl serde_json::ser::Formatter for Lines {
    nesting! {
        begin_object: saturating_add, b"{";
        end_object: saturating_sub, b"}";
        begin_array: saturating_add, b"[";
        end_array: saturating_sub, b"]";
    }

    fn begin_object_key<W: ?Sized + std::io::Write>(&mut self, writer: &mut W, first: bool) -> std::io::Result<()> {
        self.separate(writer, first, 1)
    }

    fn begin_array_value<W: ?Sized + std::io::Write>(&mut self, writer: &mut W, first: bool) -> std::io::Result<()> {
        self.separate(writer, first, 2)
    }
}
