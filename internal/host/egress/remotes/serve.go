package remotes

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
)

// The services of git's HTTP protocol.
const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// maxRequest bounds a request other than a push. It is git's own limit.
const maxRequest = 10 << 20

func (a *Access) rules() (rules []login.Rule) {
	get, post := []string{http.MethodGet}, []string{http.MethodPost}
	for _, e := range a.endpoints {
		rules = append(rules, login.Rule{
			URL: e.served, Credential: e.credential, Partial: true, Noted: true,
			Routes: []login.Route{{Methods: get, Path: "/info/refs"}, {Methods: post, Path: "/" + uploadPack}, {Methods: post, Path: "/" + receivePack}},
			Handle: func(w http.ResponseWriter, r *http.Request, pass http.Handler) error {
				return a.serveGit(w, r, e, pass)
			},
		})
		if e.address.web != nil {
			rules = append(rules, lfsRule(e))
		}
	}
	return rules
}

// serveGit hands pass only the two requests of a fetch.
func (a *Access) serveGit(w http.ResponseWriter, r *http.Request, e *endpoint, pass http.Handler) error {
	service := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
	if r.Method == http.MethodGet {
		service, _ = strings.CutPrefix(r.URL.RawQuery, "service=")
	}
	if service != uploadPack && service != receivePack || r.URL.RawQuery != "" && r.URL.RawQuery != "service="+service {
		return errors.New("it serves only git's fetches and pushes")
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(a.alive, cancel)()
	r = r.WithContext(ctx)

	var err error
	switch {
	case service == receivePack && len(a.permissions.at(e)) == 0:
		return hint.Errorf("it can only fetch from %q", e.name()).Try("run iflow with %s BRANCH", pushFlag)
	case service == receivePack && r.Method == http.MethodGet:
		err = advertise(ctx, w, e.mirror)
	case service == receivePack:
		var unsent bool
		if unsent, err = a.receive(w, r, e); unsent {
			return login.ErrUnsent
		}
	case e.address.ssh != nil:
		err = a.git.fetchOverSSH(w, r, e.address)
	case e.credential == nil:
		anonymous := &unlessChallenged{ResponseWriter: w}
		if pass.ServeHTTP(anonymous, r); anonymous.challenged {
			clear(w.Header())
			return hint.Errorf("the server wants a credential, and your helper had none").Try("%s", signInRemedy(e.address))
		}
	default:
		pass.ServeHTTP(w, r)
	}
	if err != nil {
		http.Error(w, "iflow: "+plain.Text(a.Login.Redact(err.Error())), http.StatusBadGateway)
		return login.ErrUnsent
	}
	return nil
}

// unlessChallenged holds back a 401, at which git would ask for a password.
type unlessChallenged struct {
	http.ResponseWriter
	challenged bool
}

func (w *unlessChallenged) WriteHeader(status int) {
	if w.challenged = status == http.StatusUnauthorized; !w.challenged {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *unlessChallenged) Write(p []byte) (int, error) {
	if w.challenged {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

func (w *unlessChallenged) FlushError() error {
	if w.challenged {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}
