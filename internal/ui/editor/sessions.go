package editor

// This file is the requests that open, list and close sessions.

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"iflow/internal/host/config"
	"iflow/internal/host/project/transcript"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// setup is what an editor says of a session.
type setup struct {
	// dir is spelled as the editor spells it, symlinks and all.
	dir       string
	otherDirs []string
	servers   []acp.McpServer
}

func (s *server) NewSession(ctx context.Context, request acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	th, err := s.newThread(uuid.New(), setup{request.Cwd, request.AdditionalDirectories, request.McpServers})
	if err == nil {
		err = s.add(ctx, th)
	}
	if err != nil {
		return acp.NewSessionResponse{}, rpcError(err)
	}
	return acp.NewSessionResponse{SessionId: th.sessionID(), Modes: th.modes(), ConfigOptions: th.configOptions()}, nil
}

func (s *server) LoadSession(ctx context.Context, request acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	th, messages, err := s.resume(ctx, request.SessionId, setup{request.Cwd, request.AdditionalDirectories, request.McpServers})
	if err != nil {
		return acp.LoadSessionResponse{}, rpcError(err)
	}
	th.feed.replay(messages)
	return acp.LoadSessionResponse{Modes: th.modes(), ConfigOptions: th.configOptions()}, nil
}

func (s *server) ResumeSession(ctx context.Context, request acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	th, _, err := s.resume(ctx, request.SessionId, setup{request.Cwd, request.AdditionalDirectories, request.McpServers})
	if err != nil {
		return acp.ResumeSessionResponse{}, rpcError(err)
	}
	return acp.ResumeSessionResponse{Modes: th.modes(), ConfigOptions: th.configOptions()}, nil
}

// resume takes up a saved conversation. One that is open here is closed first, since its setup may be new.
func (s *server) resume(ctx context.Context, name acp.SessionId, wanted setup) (*thread, []chat.Message, error) {
	unknown := hint.Errorf("session %.80q: %w in %s", name, transcript.ErrUnknown, wanted.dir).Try("choose one from session/list, or begin a new one")
	id, err := uuid.Parse(string(name))
	if err != nil || id.String() != string(name) {
		return nil, nil, unknown
	}
	th, err := s.newThread(id, wanted)
	if err != nil {
		return nil, nil, err
	}
	old, _ := s.find(name) // there need be none
	if old != nil && old.config().Project.Dir == th.config().Project.Dir {
		s.remove(old)
	} else if !th.isSaved() || old != nil {
		return nil, nil, unknown
	}
	var messages []chat.Message
	if th.isSaved() {
		if messages, err = th.config().Project.Conversations().Read(string(name), transcript.End); err != nil {
			return nil, nil, err
		}
	}
	return th, messages, s.add(ctx, th)
}

// add opens a thread's task, so that its faults are known at once. If that takes a
// question it is left to the first prompt: an editor cannot show one for a session that it does not have yet.
func (s *server) add(ctx context.Context, th *thread) error {
	if !th.needsAnswers() {
		if _, err := th.open(ctx); err != nil {
			th.end()
			return err
		}
	}
	s.mu.Lock()
	old := s.threads[th.sessionID()] // of a load that has overtaken this one
	s.threads[th.sessionID()] = th
	s.mu.Unlock()
	if old != nil {
		old.close()
	}
	return nil
}

// introduce follows the response that opens a session, since some editors drop what comes before that.
func (s *server) introduce(id acp.SessionId) {
	if th, err := s.find(id); err == nil {
		th.offerCommands()
		th.startEarly()
	}
}

func (s *server) CloseSession(_ context.Context, request acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	th, err := s.find(request.SessionId)
	if err == nil {
		s.remove(th)
	}
	return acp.CloseSessionResponse{}, rpcError(err)
}

func (s *server) remove(th *thread) {
	s.mu.Lock()
	delete(s.threads, th.sessionID())
	s.mu.Unlock()
	th.close()
}

func (s *server) find(id acp.SessionId) (*thread, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if th := s.threads[id]; th != nil {
		return th, nil
	}
	return nil, hint.Errorf("session %.80q: %w is open", id, transcript.ErrUnknown).Try("open it with session/load, or begin one with session/new")
}

func (s *server) all() []*thread {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.threads))
}

// ListSessions lists one folder's conversations. A conversation does not record its
// folder, so without one it lists those of the open sessions' folders and the working directory.
func (s *server) ListSessions(_ context.Context, request acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	var dirs []string
	if request.Cwd != nil {
		dirs = append(dirs, *request.Cwd)
	} else if dir, err := os.Getwd(); err == nil {
		for _, th := range s.all() {
			dirs = append(dirs, th.dir)
		}
		dirs = append(dirs, dir)
	}
	response := acp.ListSessionsResponse{Sessions: []acp.SessionInfo{}}
	for i, dir := range dirs {
		if slices.ContainsFunc(dirs[:i], func(other string) bool { return paths.Real(other) == paths.Real(dir) }) {
			continue
		}
		cfg, err := s.load(dir, s.logWarning)
		if err != nil {
			return response, rpcError(err)
		}
		saved, err := cfg.Project.Conversations().List()
		if err != nil {
			return response, rpcError(err)
		}
		for _, info := range saved {
			if info.Problem != nil {
				s.logWarning(info.Problem.Error())
			} else if info.Tag == "" {
				response.Sessions = append(response.Sessions, acp.SessionInfo{SessionId: acp.SessionId(info.ID), Cwd: dir,
					Title: new(title(info.Title)), UpdatedAt: new(info.Updated.UTC().Format(time.RFC3339))})
			}
		}
	}
	return response, nil
}

func (s *server) load(dir string, warn func(string)) (*config.Config, error) {
	if err := checkFolder("cwd", dir); err != nil {
		return nil, err
	}
	return s.Load(dir, warn)
}

func checkFolder(field, dir string) error {
	if !filepath.IsAbs(dir) {
		return badInput("%s %q: the path is relative", field, dir).Try("send an absolute one")
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return badInput("%s %q: there is no such folder", field, dir).Try("open a folder that is on this machine")
	}
	return nil
}
