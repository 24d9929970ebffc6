package remotes

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/hint"
)

// lfsRule allows downloads from where LFS looks for a remote's files, and from where servers keep them.
func lfsRule(e *endpoint) login.Rule {
	at := *e.served
	if at.Path != "" {
		at.Path = strings.TrimSuffix(at.Path, ".git") + ".git"
	}
	return login.Rule{
		URL: &at, Credential: e.credential, Partial: true, Noted: true, Handle: serveLFS,
		Routes: []login.Route{
			{Methods: []string{http.MethodPost}, Path: "/info/lfs/objects/batch"},
			{Methods: []string{http.MethodGet}, Path: "/{info/lfs,gitlab-lfs}/objects/*"},
		},
	}
}

// lfsBatch is the part of a request to an LFS server that a download needs.
type lfsBatch struct {
	Operation string `json:"operation"`
	Objects   []struct {
		OID  string `json:"oid"`
		Size int64  `json:"size"`
	} `json:"objects"`
	Ref *struct {
		Name string `json:"name"`
	} `json:"ref,omitempty"`
	Hash string `json:"hash_algo,omitempty"`
}

// serveLFS writes a batch anew, so that the server reads what was judged.
func serveLFS(w http.ResponseWriter, r *http.Request, pass http.Handler) error {
	if r.Method == http.MethodPost {
		var batch lfsBatch
		if err := json.NewDecoder(io.LimitReader(r.Body, maxRequest)).Decode(&batch); err != nil {
			return fmt.Errorf("that is not a request of LFS: %w", err)
		}
		if batch.Operation != "download" {
			return hint.Errorf("it can only download the files of LFS").Try("push these commits from your own machine")
		}
		body, _ := json.Marshal(batch) // it has just been read
		login.SetBody(r, body)
		r.URL.RawQuery = ""
		r.Header.Del("Content-Encoding")
		r.Header.Set("Content-Type", "application/vnd.git-lfs+json")
	}
	pass.ServeHTTP(w, r)
	return nil
}
