//! Moves a run's git objects to and from a storage that other machines share, as packs.
//!
//! Git doesn't write an object that it can borrow, so a run's own folder doesn't say what the run needs. Its journal does:
//! an object is packed when a record first names it. The files of the base are kept apart, so that runs can share them.
//! As in an export, the history is left out, and so is any file that no role may read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{ObjectType, OdbLookupFlags, Oid, Repository};
use remit_core::journal::Header;
use remit_core::team::Team;
use remit_core::types::{Digest, ObjectId};

use super::{
    Checkout, MISSING, Mode, Workspace, add_alternate, bases_of, borrow_objects, configure, id, init_bare, oid,
};

/// A pack is closed once its objects come to this much, before compression.
const PACK_BYTES: usize = 16 << 20;
/// A larger file of the base is left out. No role can read one, and a worker has it in its clone.
const MAX_BASE_FILE_BYTES: usize = 256 << 20;
const ID_DIGITS: usize = 40;

pub struct Pack {
    pub objects: Vec<ObjectId>,
    pub bytes: Vec<u8>,
}

/// Finds the objects that a run's records name, and packs each once.
pub struct Packer {
    workspace: Workspace,
    team: Team,
    /// The trailer of the commits that the run makes.
    marker: String,
    /// The commits from before the run that it builds on or reviews.
    given: Vec<ObjectId>,
    known: Known,
}

#[derive(Default)]
struct Known {
    /// The objects that are stored, or have been given out to be.
    seen: HashSet<Oid>,
    /// The files that were met at a path which no role may read. Naming one doesn't get it stored.
    hidden: HashSet<Oid>,
}

impl Packer {
    /// `stored` are the objects that earlier packers of this run have packed, other than those of its base.
    pub fn new(folder: &Path, header: &Header, stored: &[ObjectId]) -> Result<Self> {
        let reviewed = header.reviewed.as_ref().map(|branch| branch.commit);
        Ok(Self {
            workspace: Workspace::open(folder),
            team: header.restore_team()?,
            marker: format!("\nRemit-Run: {}\n", header.info.run),
            given: bases_of(header).into_iter().chain(reviewed).collect(),
            known: Known { seen: stored.iter().map(|object| oid(*object)).collect::<Result<_>>()?, ..Known::default() },
        })
    }

    /// The commits that the run borrows from its repository, with their files. Call this before anything else.
    pub fn base_objects(&mut self) -> Result<Vec<ObjectId>> {
        let Self { workspace, team, given, known, .. } = self;
        let own = workspace.own_objects()?;
        workspace.with(|repository| {
            let mut walk = Walk::new(repository, team, known);
            for commit in given.iter().filter(|commit| !own.contains(commit)) {
                walk.add_commit(oid(*commit)?)?;
            }
            // The base of a run with `--dirty` is its own, and has a parent.
            for commit in given.iter().filter(|commit| own.contains(commit)) {
                if let Some(ancestor) = workspace.borrowed_ancestor(*commit)? {
                    walk.add_commit(oid(ancestor)?)?;
                }
            }
            let objects = repository.odb()?;
            let fits = |object: &Oid| objects.read_header(*object).is_ok_and(|(size, _)| size <= MAX_BASE_FILE_BYTES);
            Ok(walk.found.into_iter().filter(fits).map(id).collect())
        })
    }

    /// The objects that these pieces of JSON name, and all that those need, but for any that have been given before.
    pub fn named_in<'a>(&mut self, texts: impl Iterator<Item = &'a [u8]>) -> Result<Vec<ObjectId>> {
        let mut named = BTreeSet::new();
        for text in texts {
            let mut start = 0;
            for word in text.split(|byte| !byte.is_ascii_hexdigit()) {
                let (before, after) = (&text[..start], &text[start + word.len()..]);
                start += word.len() + 1;
                let digits = str::from_utf8(word).ok().filter(|_| word.len() == ID_DIGITS);
                let Some(object) = digits.and_then(|digits| digits.parse::<ObjectId>().ok()) else { continue };
                // An id inside a sentence may be that of any file in the history, even a hidden one. A call's result is JSON
                // within JSON, so there the quotes are escaped.
                let is_whole_string =
                    before.ends_with(b"\"") && (after.starts_with(b"\"") || after.starts_with(b"\\\""));
                if is_whole_string || is_loose_in(self.workspace.path(), oid(object)?) {
                    named.insert(object);
                }
            }
        }
        self.with_needs(named)
    }

    /// Likewise for every object in the run's own folder. An import stores its records before its objects.
    pub fn own_objects(&mut self) -> Result<Vec<ObjectId>> {
        self.with_needs(self.workspace.own_objects()?)
    }

    fn with_needs(&mut self, mut named: BTreeSet<ObjectId>) -> Result<Vec<ObjectId>> {
        let Self { workspace, team, marker, known, .. } = self;
        named.retain(|object| oid(*object).is_ok_and(|object| !known.seen.contains(&object)));
        if named.is_empty() {
            return Ok(Vec::new());
        }
        workspace.with(|repository| {
            let objects = repository.odb()?;
            let (mut commits, mut others) = (Vec::new(), Vec::new());
            for object in named {
                // Most ids that are not here are only text, such as the checksums in a lock file.
                let object = oid(object)?;
                if objects.exists_ext(object, OdbLookupFlags::NO_REFRESH) {
                    match objects.read_header(object)?.1 {
                        ObjectType::Commit => commits.push(object),
                        kind => others.push((object, kind)),
                    }
                }
            }
            // Commits come first, because only they say which paths a file is at.
            let mut walk = Walk::new(repository, team, known);
            while let Some(next) = commits.pop() {
                let Ok(commit) = repository.find_commit(next) else { continue };
                let is_of_this_run = is_loose_in(workspace.path(), next)
                    || String::from_utf8_lossy(commit.message_bytes()).contains(&*marker);
                if is_of_this_run && !walk.known.seen.contains(&next) {
                    walk.add_commit(next)?;
                    commits.extend(commit.parent_ids());
                }
            }
            for (tree, _) in others.iter().filter(|(_, kind)| *kind == ObjectType::Tree) {
                walk.add_tree(*tree)?;
            }
            for (blob, _) in others.iter().filter(|(_, kind)| *kind == ObjectType::Blob) {
                if !walk.known.hidden.contains(blob) {
                    walk.add(*blob);
                }
            }
            // An imported run lacks the files that were hidden when it was exported.
            Ok(walk.found.into_iter().filter(|object| objects.exists(*object)).map(id).collect())
        })
    }

    /// Gives `store` these objects, in as few packs as their size allows.
    pub fn pack(&self, objects: &[ObjectId], mut store: impl FnMut(Pack) -> Result<()>) -> Result<()> {
        let mut left = objects;
        while !left.is_empty() {
            let pack = self.workspace.with(|repository| {
                let (mut builder, sizes) = (repository.packbuilder()?, repository.odb()?);
                let (mut objects, mut total) = (Vec::new(), 0);
                for object in left {
                    total += sizes.read_header(oid(*object)?).context(MISSING)?.0;
                    if total > PACK_BYTES && !objects.is_empty() {
                        break;
                    }
                    builder.insert_object(oid(*object)?, None)?;
                    objects.push(*object);
                }
                let mut bytes = git2::Buf::new();
                builder.write_buf(&mut bytes)?;
                Ok(Pack { objects, bytes: bytes.to_vec() })
            })?;
            left = &left[pack.objects.len()..];
            store(pack)?;
        }
        Ok(())
    }
}

fn is_loose_in(repository: &Path, object: Oid) -> bool {
    let name = object.to_string();
    repository.join("objects").join(&name[..2]).join(&name[2..]).exists()
}

/// Gathers objects that have not been seen before.
struct Walk<'a> {
    repository: &'a Repository,
    team: &'a Team,
    known: &'a mut Known,
    found: Vec<Oid>,
    /// The paths at which each tree has been walked.
    walked: HashMap<Oid, HashSet<String>>,
}

impl<'a> Walk<'a> {
    fn new(repository: &'a Repository, team: &'a Team, known: &'a mut Known) -> Self {
        Self { repository, team, known, found: Vec::new(), walked: HashMap::new() }
    }

    /// Returns whether it is new.
    fn add(&mut self, object: Oid) -> bool {
        let is_new = self.known.seen.insert(object);
        self.found.extend(is_new.then_some(object));
        is_new
    }

    /// A commit that is not here is skipped. An import may not have come to it yet.
    fn add_commit(&mut self, commit: Oid) -> Result<()> {
        match self.repository.find_commit(commit) {
            Ok(found) if self.add(commit) => self.add_tree(found.tree_id()),
            _ => Ok(()),
        }
    }

    fn add_tree(&mut self, tree: Oid) -> Result<()> {
        let mut pending = vec![(tree, String::new())];
        while let Some((tree, folder)) = pending.pop() {
            // A folder is walked at each path that it is met at, as one may show files that another hides.
            let was_seen_before = !self.add(tree) && !self.walked.contains_key(&tree);
            if was_seen_before || !self.walked.entry(tree).or_default().insert(folder.clone()) {
                continue;
            }
            for entry in &self.repository.find_tree(tree).context(MISSING)? {
                let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
                match Mode::from_bits(entry.filemode()) {
                    Mode::Folder => pending.push((entry.id(), path + "/")),
                    Mode::Submodule => {}
                    _ if self.team.any_role_may_read(&path) => {
                        self.add(entry.id());
                    }
                    _ => drop(self.known.hidden.insert(entry.id())),
                }
            }
        }
        Ok(())
    }
}

/// A repository on this machine that packs are fetched into. It is only a cache.
pub struct PackFolder {
    path: PathBuf,
}

impl PackFolder {
    /// Creates it if it is missing.
    pub fn open(path: &Path) -> Result<Self> {
        std::fs::create_dir_all(path)?;
        let folder = Self { path: path.to_owned() };
        if !folder.marks().exists() {
            let turn = std::fs::File::open(path)?;
            turn.lock()?;
            init_bare(path)?;
            configure(path)?;
            std::fs::create_dir_all(folder.marks())?;
        }
        Ok(folder)
    }

    /// Holds an empty file for each pack whose objects are here.
    fn marks(&self) -> PathBuf {
        self.path.join("fetched")
    }

    pub fn has(&self, pack: Digest) -> bool {
        self.marks().join(pack.hex()).exists()
    }

    pub fn mark_as_fetched(&self, pack: Digest) -> Result<()> {
        Ok(std::fs::write(self.marks().join(pack.hex()), "")?)
    }

    /// Keeps a pack as it is.
    pub fn add(&self, pack: &[u8]) -> Result<()> {
        index_pack(&Repository::open_bare(&self.path)?, pack)?;
        rustix::fs::syncfs(std::fs::File::open(&self.path)?)?;
        self.mark_as_fetched(Digest::of(pack))
    }

    /// Keeps a pack's objects one by one, which is how a run's own are told from those that it borrows.
    pub fn unpack(&self, pack: &Pack) -> Result<()> {
        let scratch = tempfile::tempdir_in(&self.path)?;
        let (source, target) = (init_bare(scratch.path())?, Repository::open_bare(&self.path)?);
        index_pack(&source, &pack.bytes)?;
        let (source, target) = (source.odb()?, target.odb()?);
        for object in &pack.objects {
            let object = source.read(oid(*object)?)?;
            target.write(object.kind(), object.data())?;
        }
        self.mark_as_fetched(Digest::of(&pack.bytes))
    }

    pub fn borrow_from(&self, other: &Self) -> Result<()> {
        add_alternate(&self.path, &other.path.join("objects"))
    }

    pub fn borrow_from_repository(&self, checkout: &Checkout) -> Result<()> {
        borrow_objects(&self.path, checkout)
    }
}

fn index_pack(repository: &Repository, pack: &[u8]) -> Result<()> {
    let objects = repository.odb()?;
    let mut writer = objects.packwriter()?;
    writer.write_all(pack)?;
    writer.commit()?;
    Ok(())
}
