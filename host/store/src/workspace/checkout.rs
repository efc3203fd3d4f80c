//! Finds and reads the user's repository or folder.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{ErrorCode, Repository, RepositoryInitOptions, Signature, TreeWalkMode, TreeWalkResult};
use remit_core::types::{Hint, ObjectId, problem, text};

use super::publish::branch_in_the_way;
use super::{CommitInfo, id, oid};

/// The git identity that is used when the user has none.
pub(super) const DEFAULT_NAME: &str = "Remit";
pub(super) const DEFAULT_EMAIL: &str = "remit@localhost";

/// [`Checkout::tracked`] enters no more folders once it reaches either of these limits.
const MAX_TRACKED_DEPTH: usize = 32;
const MAX_TRACKED_PATHS: usize = 500_000;

/// How many commits of each branch [`Checkout::find_on_branch`] looks at.
const MAX_COMMITS_SEARCHED: usize = 200;

/// Each part of a branch's name is a file's name, and git adds `.lock` to it.
const MAX_BRANCH_PART_BYTES: usize = 250;

/// The user's git repository, or a plain folder, that a run works on.
pub struct Checkout {
    /// The top of the work tree, or the plain folder.
    pub root: PathBuf,
    /// `None` for a plain folder.
    pub(super) repository: Option<Repository>,
}

/// What a run starts from.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// The commit to start from, or `None` for a plain folder.
    pub commit: Option<ObjectId>,
    /// Whether to include uncommitted edits.
    pub dirty: bool,
    /// The repository of the earlier run that made `commit`, which the user's repository may not have.
    pub earlier_repository: Option<PathBuf>,
    /// The commit that the earlier run built on, if that run landed changes but did not publish them.
    pub inherited_from: Option<ObjectId>,
    /// A commit of the earlier run whose work is not in `commit`, and that the new run takes over as a draft.
    pub earlier_work: Option<ObjectId>,
    /// Whether a file on the disk that is too large or can't be opened is left out. If not, it is an error.
    pub may_leave_out_files: bool,
}

impl Checkout {
    /// Opens the repository that contains `path`.
    pub fn repository(path: &Path) -> Result<Self> {
        let folder = Self::folder(path)?.root;
        let repository = match discover(&folder) {
            Err(error) if error.code() == ErrorCode::NotFound => {
                let hint =
                    "name one with `--repo DIR`, or make one there with `git init`, `git add .` and `git commit`";
                return Err(problem(format!("`{}` is not in a git repository", folder.display()), hint));
            }
            Err(error) if error.code() == ErrorCode::Owner => {
                let folder = folder.display();
                let hint = format!(
                    "if you trust it, run `git config --global --add safe.directory` with the top of `{folder}`"
                );
                return Err(problem(format!("the repository at `{folder}` belongs to another user"), hint));
            }
            found => found.or_problem(
                format!("can't open the repository at `{}`", folder.display()),
                "check that `git status` works there; Remit can't read SHA-256 or reftable repositories",
            )?,
        };
        let root = repository.workdir().unwrap_or(repository.path()).canonicalize()?;
        Ok(Self { root, repository: Some(repository) })
    }

    /// Opens a folder as it is on disk, whether or not it is in a git repository.
    pub fn folder(path: &Path) -> Result<Self> {
        let open = || {
            let root = path.canonicalize()?;
            root.read_dir()?;
            std::io::Result::Ok(root)
        };
        let root = open().or_problem(
            format!("can't open the folder `{}`", path.display()),
            "name a repository or a folder with `--repo DIR`",
        )?;
        Ok(Self { root, repository: None })
    }

    /// Turns a folder that the host has just filled into a repository, and commits all of its files.
    pub fn init(path: &Path, message: &str) -> Result<()> {
        let repository =
            Repository::init_opts(path, RepositoryInitOptions::new().initial_head("main").external_template(false))?;
        let mut index = repository.index()?;
        index.add_all(["*"], git2::IndexAddOption::FORCE, None)?;
        index.write()?;
        let tree = repository.find_tree(index.write_tree()?)?;
        let signature = Signature::now(DEFAULT_NAME, DEFAULT_EMAIL)?;
        repository.commit(Some("HEAD"), &signature, &signature, message, &tree, &[])?;
        Ok(())
    }

    /// Lists the paths of a commit's files and folders. The list is incomplete for a very large or very deep tree, and
    /// empty for a plain folder.
    pub fn tracked(&self, commit: Option<ObjectId>) -> Result<Vec<String>> {
        let (Some(repository), Some(commit)) = (&self.repository, commit) else { return Ok(Vec::new()) };
        let tree = repository.find_commit(oid(commit)?)?.tree()?;
        let mut paths = Vec::new();
        tree.walk(TreeWalkMode::PreOrder, |folder, entry| {
            paths.push(format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes())));
            let is_utf8 = std::str::from_utf8(entry.name_bytes()).is_ok();
            if is_utf8 && folder.matches('/').count() < MAX_TRACKED_DEPTH && paths.len() < MAX_TRACKED_PATHS {
                TreeWalkResult::Ok
            } else {
                TreeWalkResult::Skip
            }
        })?;
        Ok(paths)
    }

    /// The folder that holds the repository's objects.
    pub(super) fn objects_folder(&self) -> Option<PathBuf> {
        self.repository.as_ref().map(|repository| repository.commondir().join("objects"))
    }

    /// The folder that holds git's own data, which must be hidden from commands.
    pub fn git_folder(&self) -> Option<PathBuf> {
        self.repository.as_ref().and_then(|repository| repository.commondir().canonicalize().ok())
    }

    /// Resolves a name such as `HEAD` or `main~2` to a commit. Returns `None` for a plain folder.
    pub fn commit(&self, name: &str) -> Result<Option<ObjectId>> {
        let Some(repository) = &self.repository else { return Ok(None) };
        match repository.revparse_single(name).and_then(|object| object.peel_to_commit()) {
            Ok(commit) => Ok(Some(id(commit.id()))),
            Err(_) if name == "HEAD" => Err(problem(
                format!("the repository at `{}` has no commits", self.root.display()),
                "make the first with `git add .` and `git commit`",
            )),
            Err(_) => {
                let shown = text::clip(name, 100);
                let hint = match repository.revparse_single(&format!("origin/{name}")) {
                    Ok(_) => format!("did you mean `origin/{shown}`?"),
                    Err(_) => "name a branch, tag or commit".to_owned(),
                };
                Err(problem(format!("the repository has no commit `{shown}`"), hint))
            }
        }
    }

    /// Reads a file as it is in a commit. Returns `None` if it isn't there or can't be read.
    pub fn file_at(&self, commit: ObjectId, path: &Path) -> Option<Vec<u8>> {
        let repository = self.repository.as_ref()?;
        let commit = repository.find_commit(oid(commit).ok()?).ok()?;
        let entry = commit.tree().ok()?.get_path(path).ok()?;
        Some(repository.find_blob(entry.id()).ok()?.content().to_vec())
    }

    /// Finds the newest commit whose message contains `marker`, near the tip of a branch whose name matches `glob`. Also
    /// returns how many commits the branch has after it.
    pub fn find_on_branch(&self, glob: &str, marker: &str) -> Option<(CommitInfo, usize)> {
        let branches = self.repository.as_ref()?.references_glob(&format!("refs/heads/{glob}")).ok()?;
        for tip in branches.flatten().filter_map(|branch| branch.peel_to_commit().ok()) {
            let history = std::iter::successors(Some(tip), |commit| commit.parent(0).ok());
            for (later, commit) in history.take(MAX_COMMITS_SEARCHED).map(|commit| CommitInfo::of(&commit)).enumerate()
            {
                if commit.message.contains(marker) {
                    return Some((commit, later));
                }
            }
        }
        None
    }

    pub fn has_commit(&self, commit: ObjectId) -> bool {
        let repository = self.repository.as_ref();
        repository.is_some_and(|repository| oid(commit).is_ok_and(|commit| repository.find_commit(commit).is_ok()))
    }

    /// Whether `commit` is `tip`, or one of its ancestors.
    pub fn contains(&self, tip: ObjectId, commit: ObjectId) -> Result<bool> {
        let Some(repository) = &self.repository else { return Ok(false) };
        let is_known = repository.odb()?.exists(oid(commit)?);
        Ok(tip == commit || (is_known && repository.graph_descendant_of(oid(tip)?, oid(commit)?)?))
    }

    /// Fails unless git allows a branch of this name.
    pub fn check_branch_name(name: &str) -> Result<()> {
        let shown = text::one_line(name, 200);
        let is_valid = git2::Branch::name_is_valid(name).unwrap_or(false)
            && name != "@"
            && !name.starts_with("refs/")
            && name.split('/').all(|part| part.len() <= MAX_BRANCH_PART_BYTES);
        if !is_valid {
            return Err(problem(
                format!("git allows no branch called `{shown}`"),
                "choose a name like `fix/last-page`",
            ));
        }
        Ok(())
    }

    /// Fails unless a branch of this name can be created.
    pub fn check_new_branch(&self, name: &str) -> Result<()> {
        Self::check_branch_name(name)?;
        let shown = text::one_line(name, 200);
        let Some(repository) = &self.repository else { return Ok(()) };
        match branch_in_the_way(repository, name)? {
            Some(other) if other == name => Err(problem(
                format!("the branch `{shown}` already exists"),
                "choose another name, or add to an earlier run's branch with `--from RUN` and no `--branch`",
            )),
            Some(other) => {
                Err(problem(format!("git can't create `{shown}` beside the branch `{other}`"), "choose another name"))
            }
            None => Ok(()),
        }
    }

    /// Whether git ignores this path.
    pub fn ignores(&self, path: &str) -> bool {
        self.repository.as_ref().is_some_and(|repository| repository.is_path_ignored(path).unwrap_or(false))
    }

    /// The name and email address of the user's git identity, or Remit's if the user has none.
    pub fn committer(&self) -> (String, String) {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match self.repository.as_ref().and_then(|repository| repository.signature().ok()) {
            Some(signature) => (text(signature.name_bytes()), text(signature.email_bytes())),
            None => (DEFAULT_NAME.into(), DEFAULT_EMAIL.into()),
        }
    }
}

/// Opens the repository that contains `path`, in every case in which git itself would.
fn discover(path: &Path) -> Result<Repository, git2::Error> {
    match Repository::discover(path) {
        // libgit2 reads `safe.directory` only from files, but git also reads it from the environment. So when libgit2
        // refuses another user's repository, git gets the last word.
        Err(error) if error.code() == ErrorCode::Owner => {
            let git_folder = rev_parse_path(path, "--absolute-git-dir").ok_or(error)?;
            let repository = Repository::open_bare(git_folder)?;
            if let Some(work_tree) = rev_parse_path(path, "--show-toplevel") {
                repository.set_workdir(&work_tree, false)?;
            }
            Ok(repository)
        }
        found => found,
    }
}

/// The path that `git rev-parse` prints for `flag`.
fn rev_parse_path(folder: &Path, flag: &str) -> Option<PathBuf> {
    let output = run_git(folder, &["rev-parse", flag])?;
    Some(PathBuf::from(OsStr::from_bytes(output.trim_ascii_end())))
}

/// Like [`discover`], but doesn't look for a repository in the folders above `root`.
pub(super) fn open_at(root: &Path) -> Result<Repository, git2::Error> {
    match Repository::open(root) {
        Err(error) if error.code() == ErrorCode::Owner => discover(root),
        opened => opened,
    }
}

/// Runs git and returns its output, or `None` if git is missing or fails. Use this only for commands that run no hook
/// and no filter.
pub(super) fn run_git(folder: &Path, args: &[&str]) -> Option<Vec<u8>> {
    let output = std::process::Command::new("git")
        .current_dir(folder)
        .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        .args(args)
        .env("GIT_NO_LAZY_FETCH", "1")
        .output()
        .ok()?;
    output.status.success().then_some(output.stdout)
}
