//! The user's repository or folder, which is only ever read here.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{ErrorCode, Repository};
use remit_core::types::{Hint, ObjectId, problem, text};

use super::id;

const NAME: &str = "Remit";
const ADDRESS: &str = "remit@localhost";

pub struct Checkout {
    /// The top of the work tree, or the plain folder.
    pub root: PathBuf,
    pub(super) repository: Option<Repository>,
}

/// What a run starts from.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// `None` for a plain folder.
    pub commit: Option<ObjectId>,
    /// Whether to take uncommitted edits along.
    pub dirty: bool,
    /// The repository of the run that made `commit`, where the user's may lack it.
    pub earlier: Option<PathBuf>,
    /// The commit that the earlier run added to, if it landed work and published none.
    pub inherited_from: Option<ObjectId>,
}

impl Checkout {
    /// The repository that `path` is in.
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

    /// A folder as it is on disk, whether or not git knows it.
    pub fn folder(path: &Path) -> Result<Self> {
        let root = path.canonicalize().and_then(|root| root.read_dir().map(|_| root));
        let root = root
            .or_problem(format!("can't open the folder `{}`", path.display()), "name a repository with `--repo DIR`")?;
        Ok(Self { root, repository: None })
    }

    /// Makes a repository of a folder that the host itself has just filled.
    pub fn init(path: &Path, message: &str) -> Result<()> {
        let repository = Repository::init_opts(
            path,
            git2::RepositoryInitOptions::new().initial_head("main").external_template(false),
        )?;
        let mut index = repository.index()?;
        index.add_all(["*"], git2::IndexAddOption::FORCE, None)?;
        index.write()?;
        let (tree, signature) = (repository.find_tree(index.write_tree()?)?, git2::Signature::now(NAME, ADDRESS)?);
        Ok(repository.commit(Some("HEAD"), &signature, &signature, message, &tree, &[]).map(drop)?)
    }

    /// The paths of a commit's files, down to 32 folders deep.
    pub fn tracked(&self, commit: Option<ObjectId>) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        if let Some((repository, commit)) = self.repository.as_ref().zip(commit) {
            repository.find_commit(super::oid(commit)?)?.tree()?.walk(
                git2::TreeWalkMode::PreOrder,
                |folder, entry| {
                    paths.push(format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes())));
                    let plain = std::str::from_utf8(entry.name_bytes()).is_ok();
                    if plain && folder.matches('/').count() < 32 && paths.len() < 500_000 {
                        git2::TreeWalkResult::Ok
                    } else {
                        git2::TreeWalkResult::Skip
                    }
                },
            )?;
        }
        Ok(paths)
    }

    pub(super) fn objects(&self) -> Option<PathBuf> {
        self.repository.as_ref().map(|repository| repository.commondir().join("objects"))
    }

    /// The folders that hold git's own data, which no command may see.
    pub fn git_folder(&self) -> Option<PathBuf> {
        self.repository.as_ref().and_then(|repository| repository.commondir().canonicalize().ok())
    }

    /// The commit that a name such as `HEAD` or `main~2` stands for.
    pub fn commit(&self, name: &str) -> Result<Option<ObjectId>> {
        let Some(repository) = &self.repository else { return Ok(None) };
        match repository.revparse_single(name).and_then(|object| object.peel_to_commit()) {
            Ok(commit) => Ok(Some(id(commit.id()))),
            Err(_) if name == "HEAD" => Err(problem(
                format!("the repository at `{}` has no commits", self.root.display()),
                "make the first with `git add .` and `git commit`",
            )),
            Err(_) => Err(problem(
                format!("the repository has no commit `{}`", text::clip(name, 100)),
                "name a branch, tag or commit",
            )),
        }
    }

    /// A file as it is in a commit.
    pub fn file_at(&self, commit: ObjectId, path: &Path) -> Option<Vec<u8>> {
        let repository = self.repository.as_ref()?;
        let entry = repository.find_commit(super::oid(commit).ok()?).ok()?.tree().ok()?.get_path(path).ok()?;
        Some(repository.find_blob(entry.id()).ok()?.content().to_vec())
    }

    /// The newest message that holds `mark`, near the tip of a branch whose name ends so.
    pub fn message_on_branch(&self, ending: &str, mark: &str) -> Option<String> {
        let branches = self.repository.as_ref()?.references_glob(&format!("refs/heads/remit*{ending}")).ok()?;
        let tips = branches.flatten().filter_map(|branch| branch.peel_to_commit().ok());
        let commits = tips.flat_map(|tip| std::iter::successors(Some(tip), |commit| commit.parent(0).ok()).take(200));
        commits
            .map(|commit| String::from_utf8_lossy(commit.message_bytes()).into_owned())
            .find(|message| message.contains(mark))
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.repository.as_ref().is_some_and(|repository| repository.is_path_ignored(path).unwrap_or(false))
    }

    /// The user's git identity, or Remit's where there is none.
    pub fn committer(&self) -> (String, String) {
        let signature = self.repository.as_ref().and_then(|repository| repository.signature().ok());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        signature.map_or_else(|| (NAME.into(), ADDRESS.into()), |own| (text(own.name_bytes()), text(own.email_bytes())))
    }
}

/// Opens the repository that `path` is in, where git itself would.
fn discover(path: &Path) -> Result<Repository, git2::Error> {
    match Repository::discover(path) {
        // libgit2 reads `safe.directory` from files alone, and git from the environment too.
        Err(error) if error.code() == ErrorCode::Owner => {
            let ask = |flag| Some(PathBuf::from(OsStr::from_bytes(git(path, &["rev-parse", flag])?.trim_ascii_end())));
            let repository = Repository::open_bare(ask("--absolute-git-dir").ok_or(error)?)?;
            ask("--show-toplevel").map_or(Ok(()), |top| repository.set_workdir(&top, false))?;
            Ok(repository)
        }
        found => found,
    }
}

/// As [`discover`], but never a repository further up.
pub(super) fn open_at(root: &Path) -> Result<Repository, git2::Error> {
    Repository::open(root).or_else(|error| if error.code() == ErrorCode::Owner { discover(root) } else { Err(error) })
}

/// What git prints, if it is installed and succeeds. Only for commands that run no hook and no filter.
pub(super) fn git(folder: &Path, args: &[&str]) -> Option<Vec<u8>> {
    let mut command = std::process::Command::new("git");
    command.current_dir(folder).args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]).args(args);
    command
        .env("GIT_NO_LAZY_FETCH", "1")
        .output()
        .ok()
        .filter(|output| output.status.success())
        .map(|output| output.stdout)
}
