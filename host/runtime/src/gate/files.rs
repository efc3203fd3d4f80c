//! Finds the concerns that a change's files raise, without running anything: the matters `config` and `dependencies`.

use anyhow::Result;
use remit_core::consent::{Cause, Concern, ConsentRequest, ConsentScope, Difference, Matter};
use remit_core::team::Rules;
use remit_core::types::{Digest, ObjectId};
use remit_exec::checks::{is_runner, shell, usual_origins};
use remit_exec::manifests::{Contents, Format};
use remit_store::workspace::{Delta, MAX_FILE_BYTES, Mode};

use super::Checker;
use super::paths::FrozenPaths;

/// The most rows with one cause for one file. Consent is bound to the whole file, however many it has.
const MAX_ROWS: usize = 200;

/// What a change's files raise.
#[derive(Default)]
pub struct FileReview {
    pub concerns: Vec<Concern>,
    /// The tree of `[setup]`'s inputs after the change, if it alters them in a way that needs consent.
    pub inputs: Option<ObjectId>,
    /// Whether it may change which packages are installed.
    pub changes_dependencies: bool,
    /// The lock files that the change leaves out of date, as far as reading them shows.
    pub stale_locks: Vec<String>,
}

impl FileReview {
    pub fn scope(&self, change: Option<Digest>) -> ConsentScope {
        ConsentScope { change, inputs: self.inputs }
    }

    /// The consent that is needed before anything runs on the altered inputs. It is empty if there are none.
    pub fn request_for_inputs(&self) -> ConsentRequest {
        ConsentRequest::new(
            self.scope(None),
            self.concerns.iter().filter(|concern| concern.is_setup_input).cloned(),
            &[],
        )
    }

    /// The consent that all of the files need.
    pub fn request_for_files(&self, change: Digest) -> ConsentRequest {
        ConsentRequest::new(self.scope(Some(change)), self.concerns.clone(), &[])
    }
}

impl Checker {
    /// Whether a change can have an environment of its own.
    pub fn can_install_changes(&self) -> bool {
        self.team.rules >= Rules::V3 && self.team.spec.setup.command.is_some()
    }

    /// The `installed_from` for a tree whose changes have all landed, and so have consent.
    pub fn environment_of_head(&self, head: ObjectId) -> Result<Option<ObjectId>> {
        let is_altered = self.can_install_changes() && self.review_inputs(self.whole_base, head)?.inputs.is_some();
        is_altered.then(|| self.shared_part(head)).transpose()
    }

    /// The `installed_from` for an agent that began on `head`. `draft` is its view, if that has inputs of its own that
    /// have consent.
    pub fn environment_for_role(&self, head: ObjectId, draft: Option<ObjectId>) -> Result<Option<ObjectId>> {
        match draft {
            Some(draft) => self.shared_part(draft).map(Some),
            None => self.environment_of_head(self.workspace.tree_of(head)?),
        }
    }

    /// Like [`Self::review_files`], for `[setup]`'s inputs alone.
    pub fn review_inputs(&self, before: ObjectId, after: ObjectId) -> Result<FileReview> {
        let mut deltas = self.workspace.deltas(before, after)?;
        deltas.retain(|delta| self.team.setup_inputs.matches(&delta.name()));
        self.review(&deltas, before, after)
    }

    pub fn review_files(&self, before: ObjectId, after: ObjectId) -> Result<FileReview> {
        self.review(&self.workspace.deltas(before, after)?, before, after)
    }

    fn review(&self, deltas: &[Delta], before: ObjectId, after: ObjectId) -> Result<FileReview> {
        let frozen_paths = FrozenPaths::new(self, before);
        let mut review = FileReview::default();
        for delta in deltas {
            let path = delta.name();
            let frozen = frozen_paths.cause(&path)?;
            let is_setup_input = self.team.setup_inputs.matches(&path);
            let mut rows = Vec::new();
            let is_understood = self.add_manifest_rows(delta, (before, after), &mut rows, &mut review.stale_locks)?;
            let is_edit = delta.old.zip(delta.new).is_some_and(|((_, old), (_, new))| old == new);
            // Only the default `freeze` looks inside a manifest, and only at one that is frozen for being a manifest.
            let may_look_inside = is_understood && is_edit && !self.team.frozen_whole.matches(&path);
            if let Some(cause) = frozen.filter(|cause| !may_look_inside || *cause != Cause::Frozen) {
                rows.retain(|(other, _)| *other != Cause::Frozen);
                rows.insert(0, (cause, describe_whole_file(delta)));
            }
            let names_packages =
                rows.iter().any(|(cause, _)| cause.matter() == Matter::Dependencies || *cause == Cause::UnusualSource);
            review.changes_dependencies |= names_packages || (is_setup_input && !is_understood);
            if frozen.is_none() && !is_setup_input {
                continue;
            }
            let is_only_described = is_understood && is_edit && rows.is_empty();
            if is_setup_input
                && !is_only_described
                && rows.iter().all(|(cause, _)| cause.matter() != Matter::Dependencies)
            {
                rows.push((Cause::SetupInput, describe_whole_file(delta)));
            }
            let content = delta.new.map(|(object, _)| object);
            let concern = |(cause, difference)| Concern {
                content,
                is_setup_input,
                ..Concern::new(cause, &path).with(difference)
            };
            review.concerns.extend(shortened(rows).into_iter().map(concern));
        }
        if review.concerns.iter().any(|concern| concern.is_setup_input) {
            review.inputs = Some(self.runner()?.inputs_of(self.shared_part(after)?)?);
        }
        review.stale_locks.sort();
        review.stale_locks.dedup();
        Ok(review)
    }

    /// If the file is a manifest or a lock file, adds what changes in it. Returns whether both sides were understood.
    fn add_manifest_rows(
        &self,
        delta: &Delta,
        trees: (ObjectId, ObjectId),
        rows: &mut Vec<(Cause, Difference)>,
        stale_locks: &mut Vec<String>,
    ) -> Result<bool> {
        let path = delta.name();
        let Some(format) = Format::of(&path) else { return Ok(false) };
        let (mut old, mut new) = match (self.read_manifest(format, delta.old)?, self.read_manifest(format, delta.new)?)
        {
            (Ok(old), Ok(new)) => (old, new),
            (_, Err(why)) | (Err(why), _) => {
                rows.push((Cause::UnreadableManifest, Difference::remark(&why)));
                return Ok(false);
            }
        };
        if let Some(commands) = self.checks_that_only_run_tests() {
            Contents::remove_linter_settings(&mut old, &mut new, &commands);
        }
        let setup_origins =
            self.team.spec.setup.origins.iter().flatten().map(|origin| origin.trim_end_matches('/').to_owned());
        let registries: Vec<_> = usual_origins(&self.env).into_iter().chain(setup_origins).collect();
        rows.extend(format.differences(&old, &new, &registries));
        // A manifest among the tests' data may be out of step with its lock file on purpose. The team alone says what
        // that data is, because no consent can lift this refusal.
        if delta.new.is_some() && !self.team.own_protect.matches(&path) {
            stale_locks.extend(self.lock_left_stale(&path, &old, &new, trees)?);
        }
        Ok(true)
    }

    /// The text of all the checks, if each step starts a test runner directly. A script or a build could run anything.
    fn checks_that_only_run_tests(&self) -> Option<String> {
        let lines: Vec<_> = self.team.checks.values().map(|check| check.command.as_str()).collect();
        let only_run_tests = lines.iter().flat_map(|line| shell::parse(line)).all(|step| is_runner(&step));
        (only_run_tests && self.team.spec.setup.build.is_none()).then(|| lines.join("\n"))
    }

    /// Reads one side of a delta. A file that is not there says nothing.
    fn read_manifest(&self, format: Format, side: Option<(ObjectId, Mode)>) -> Result<Result<Contents, String>> {
        let Some((object, mode)) = side else { return Ok(Ok(Contents::default())) };
        if !mode.is_file() {
            return Ok(Err("it is not a regular file".to_owned()));
        }
        let bytes = self.workspace.blob_of_any_size(object)?;
        Ok(if bytes.len() > MAX_FILE_BYTES { Err("it is too large to read".to_owned()) } else { format.read(&bytes) })
    }
}

fn describe_whole_file(delta: &Delta) -> Difference {
    Difference::remark(match (delta.old, delta.new) {
        (None, _) => "is added",
        (_, None) => "is removed",
        (Some((_, old)), Some((_, new))) if old != new => "its mode changes",
        _ => "is edited",
    })
}

/// Keeps the first rows of each cause, and counts the rest in a row of their own.
fn shortened(mut rows: Vec<(Cause, Difference)>) -> Vec<(Cause, Difference)> {
    rows.sort_by_key(|(cause, _)| *cause);
    let mut kept = Vec::new();
    for same_cause in rows.chunk_by(|one, other| one.0 == other.0) {
        kept.extend(same_cause.iter().take(MAX_ROWS).cloned());
        if let Some((cause, _)) = same_cause.get(MAX_ROWS) {
            kept.push((*cause, Difference::remark(&format!("and {} more", same_cause.len() - MAX_ROWS))));
        }
    }
    kept
}
