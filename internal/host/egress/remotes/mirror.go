package remotes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"iflow/internal/host/workspace/gitdir"
)

// mirror is the host's bare repository for one remote. It has the remote's commits and trees,
// and its files only if the server cannot leave them out. It is kept from run to run, and holds
// nothing but what came from the remote. The workspace's objects are never borrowed: git does
// not check them against their names, so they could show any history.
//
// Its methods are called within [mirror.use].
type mirror struct {
	dir    string
	format objectFormat
	git    hostGit
}

func newMirror(git hostGit, parent string, of address, repository gitdir.Config) *mirror {
	m := &mirror{format: sha1Format}
	if repository.HashSize() == sha256.Size {
		m.format = sha256Format
	}
	m.dir = filepath.Join(parent, of.digest()+"-"+m.format.name)
	m.git = git.with(gitdir.Config{
		{Section: "remote", Subsection: "origin", Name: "url", Value: of.raw},
		{Section: "remote", Subsection: "origin", Name: "promisor", Value: "true"},
		{Section: "remote", Subsection: "origin", Name: "partialCloneFilter", Value: "blob:none"},
		{Section: "gc", Name: "autoDetach", Value: "false"}, // it would outlast the lock
	}, "GIT_DIR="+m.dir)
	return m
}

// incoming holds the sandbox's objects, and exists only while the mirror is in use.
func (m *mirror) incoming() string { return filepath.Join(m.dir, "incoming") }

// use waits until no other push, of this run or another, has the mirror.
func (m *mirror) use(ctx context.Context, work func() error) error {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(m.dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(m.incoming()); err == nil {
		if err := m.sweep(); err != nil {
			return err
		}
	}
	defer os.RemoveAll(m.incoming()) // or else the next use does
	info := filepath.Join(m.incoming(), "info")
	if err := errors.Join(os.MkdirAll(info, 0o700), os.WriteFile(filepath.Join(info, "alternates"), []byte("../objects\n"), 0o600)); err != nil {
		return err
	}
	if _, err := m.git.output(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+m.format.name); err != nil {
		return err
	}
	return work()
}

// sweep removes what a killed run has left.
func (m *mirror) sweep() error {
	return errors.Join(os.RemoveAll(m.incoming()), filepath.WalkDir(m.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if strings.HasSuffix(path, ".lock") || filepath.Base(filepath.Dir(path)) == "pack" && strings.HasPrefix(entry.Name(), "tmp_") {
			return os.Remove(path)
		}
		return nil
	}))
}

// refresh brings it up to date. It has the tags so that git does not take them for new.
func (m *mirror) refresh(ctx context.Context) (tips map[string]string, err error) {
	if _, err := m.git.output(ctx, "fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--filter=blob:none",
		"origin", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"); err != nil {
		return nil, err
	}
	return m.tips(ctx)
}

// tips returns the id of each ref.
func (m *mirror) tips(ctx context.Context) (map[string]string, error) {
	list, err := m.git.output(ctx, "for-each-ref", "--format=%(objectname) %(refname)")
	tips := map[string]string{}
	for line := range strings.Lines(list) {
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		tips[ref] = id
	}
	return tips, err
}

// withIncoming sees the sandbox's objects too, and writes only among those.
func (m *mirror) withIncoming() hostGit {
	return m.git.with(nil, "GIT_OBJECT_DIRECTORY="+m.incoming())
}

// take checks each object of a pack, and keeps them until the end of this use. The
// limit is on the pack, and on each object once it is unpacked.
func (m *mirror) take(ctx context.Context, pack io.Reader, limit int) error {
	_, _, err := m.withIncoming().with(nil, fmt.Sprint("GIT_ALLOC_LIMIT=", limit)).
		run(ctx, pack, "index-pack", "--stdin", "--fsck-objects", fmt.Sprint("--max-input-size=", limit))
	return err
}

// checkCommit returns an error unless id names a commit whose whole history is here or on the remote.
func (m *mirror) checkCommit(ctx context.Context, id string) error {
	kind, err := m.withIncoming().output(ctx, "cat-file", "-t", id)
	if err == nil && kind != "commit" {
		return fmt.Errorf("a branch cannot be a %s", kind)
	}
	if err == nil {
		_, err = m.withIncoming().output(ctx, "rev-list", "--quiet", "--objects", id, "--not", "--all", "--")
	}
	return err
}

// drops reports whether the history of u.from has a commit that the history of u.to lacks.
func (m *mirror) drops(ctx context.Context, u update) (bool, error) {
	if u.from == "" || u.to == "" {
		return u.from != "", nil
	}
	_, err := m.withIncoming().output(ctx, "merge-base", "--is-ancestor", u.from, u.to)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return true, nil
	}
	return false, err
}

// push moves each ref only if it is still where the update says, which the server checks
// as it does so. It returns the server's verdicts, which are nil for the refs that have
// moved, and its message. The error says why a ref has no verdict.
func (m *mirror) push(ctx context.Context, updates []update) (verdicts map[string]error, message string, err error) {
	var leases, refspecs []string
	for _, u := range updates {
		source := u.to
		if source != "" {
			source += "^{commit}" // git would prefer a branch that is named like the id
		}
		leases, refspecs = append(leases, "--force-with-lease="+u.ref+":"+u.from), append(refspecs, source+":"+u.ref)
	}
	printed, said, err := m.withIncoming().run(ctx, nil, slices.Concat([]string{"push", "--porcelain", "--no-thin"}, leases, []string{"origin"}, refspecs)...)
	verdicts = map[string]error{}
	for line := range strings.Lines(printed) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 3)
		if len(fields) < 3 || strings.HasPrefix(fields[2], "[remote failure]") {
			continue
		}
		_, ref, _ := strings.Cut(fields[1], ":")
		if verdicts[ref] = nil; fields[0] == "!" {
			_, reason, _ := strings.Cut(fields[2], " (")
			verdicts[ref] = fmt.Errorf("the remote declines: %s", strings.TrimSuffix(reason, ")"))
		}
	}
	for line := range strings.Lines(said) {
		if text, ok := strings.CutPrefix(line, "remote: "); ok {
			message += strings.TrimRight(text, " \n") + "\n"
		}
	}
	return verdicts, message, err
}
