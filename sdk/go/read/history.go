package read

// Reading the commits that led to the run's base.

import "remit/internal/abi"

// Commit is one entry of [Log].
type Commit struct {
	ID     string
	Author string
	// Date is in RFC 3339.
	Date    string
	Message string
	// Paths has the first 50 files that the commit changed and this role may read.
	Paths []string
}

// Commits is one page of the history.
type Commits struct {
	Commits   []Commit
	Truncated bool
}

//go:wasmimport remit:role/read@0.1.0 log
func hostLog(hasPath bool, path string, hasAfter bool, after string, result abi.Address)

// Log lists commits, newest first. With a path, it lists only those that changed that file or folder. If the list is
// truncated, pass its last id as `after` to get more.
func Log(path, after string) (Commits, error) {
	return abi.Try(func(result abi.Address) {
		hostLog(path != "", abi.Text(path), after != "", abi.Text(after), result)
	}, liftCommits)
}

//go:wasmimport remit:role/read@0.1.0 show
func hostShow(commit string, hasPath bool, path string, hasLines bool, first, last uint32, result abi.Address)

// Show reads a commit as its message and its diff. With a path, it reads that file as it was in the commit.
func Show(commit, path string, lines *Span) (Excerpt, error) {
	first, last := lines.lower()
	return abi.Try(func(result abi.Address) {
		hostShow(abi.Text(commit), path != "", abi.Text(path), lines != nil, first, last, result)
	}, liftExcerpt)
}

func liftCommits(r *abi.Reader) Commits {
	return Commits{Commits: abi.List(r, liftCommit), Truncated: r.Bool()}
}

func liftCommit(r *abi.Reader) Commit {
	return Commit{ID: r.Text(), Author: r.Text(), Date: r.Text(), Message: r.Text(), Paths: r.Texts()}
}
