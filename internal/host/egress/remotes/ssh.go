package remotes

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"iflow/internal/host/program"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/outflow"
	"iflow/internal/shared/words"
)

// uploadArgs are ssh's arguments for the one command that the sandbox can have it run.
func (a *sshAddress) uploadArgs() []string {
	args := []string{"-o", "SendEnv=GIT_PROTOCOL"}
	if a.port != "" {
		args = append(args, "-p", a.port)
	}
	if a.user != "" {
		args = append(args, "-l", a.user)
	}
	return append(args, a.host, uploadPack+" '"+a.path+"'")
}

// fetchOverSSH answers one request of a fetch with a session of its own. That works with
// either version of the protocol, since over HTTP git repeats all that the server must know.
// After an error, nothing has been written.
func (g hostGit) fetchOverSSH(w http.ResponseWriter, r *http.Request, to address) error {
	request, err := readRequest(r)
	if err != nil {
		return err
	}
	// An alias runs in the shell that git would use for the user's command, on any system.
	g = g.with(gitdir.Config{{Section: "alias", Name: "iflow-ssh", Value: "!" + g.ssh}})
	if r.Header.Get("Git-Protocol") == "version=2" {
		g = g.with(nil, "GIT_PROTOCOL=version=2")
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	var said program.Tail
	cmd := g.command(ctx, append([]string{"iflow-ssh"}, to.ssh.uploadArgs()...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(request), &said
	var wait func() error
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		wait, err = outflow.Start(cmd)
	}
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { pipe.Close() }) // ssh may outlive git

	output := bufio.NewReader(pipe)
	refs, err := readSection(output, maxRefs)
	if err != nil {
		cancel()
		_ = wait() // its words tell more than its status
		return hint.Errorf("ssh to %s: %s", to, cmp.Or(said.Lines(6), err.Error())).
			Try("on your machine, see that %s works without asking anything", words.Join([]string{"git", "ls-remote", to.String()}))
	}
	if r.Method == http.MethodGet {
		writeAdvertisement(w, uploadPack, refs)
	} else {
		w.Header().Set("Content-Type", "application/x-"+uploadPack+"-result")
		if _, err := io.Copy(flushing{w}, output); err != nil {
			cancel()
		}
	}
	_ = wait() // the server complains of a session that ends before the fetch does
	return nil
}

// maxRefs bounds the list that a server begins with.
const maxRefs = 256 << 20

// readRequest returns what the server is to be sent. For a list of refs, that is a flush.
func readRequest(r *http.Request) (request []byte, err error) {
	if r.Method == http.MethodGet {
		return pktline.FlushPkt, nil
	}
	body := r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
	}
	if err == nil {
		request, err = io.ReadAll(http.MaxBytesReader(nil, body, maxRequest))
	}
	if err != nil {
		return nil, fmt.Errorf("reading git's request: %w", err)
	}
	return request, nil
}

// flushing passes a server's progress on at once.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	return n, cmp.Or(err, http.NewResponseController(f.w).Flush())
}
