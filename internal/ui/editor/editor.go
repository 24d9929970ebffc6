// Package editor serves an editor that speaks version 1 of the Agent Client Protocol.
//
// Each of the protocol's sessions is a [thread]: one conversation, with a task of its
// own. [server.Prompt] is the place to begin.
//
// The editor's methods for files and terminals act on the host, past the sandbox and
// the checkpoints. So the package holds the connection only as a [client], which lacks them.
package editor

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/config"
	"iflow/internal/shared/plain"
)

// Options describe a connection to an editor. All are required.
type Options struct {
	In io.Reader
	// Out gets the protocol and nothing else. Log gets warnings and reports, from any goroutine.
	Out, Log io.Writer
	Version  string
	// Load reads the settings for a folder.
	Load func(dir string, warn func(string)) (*config.Config, error)
}

// client is all that iflow asks of an editor.
type client interface {
	SessionUpdate(context.Context, acp.SessionNotification) error
	RequestPermission(context.Context, acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error)
}

// server is an [acp.Agent] and an [acp.AgentLoader]. Its methods are called concurrently.
type server struct {
	Options
	client client
	alive  context.Context // ends when the editor has gone

	mu      sync.Mutex
	threads map[acp.SessionId]*thread
	// remotes are the answers about the editor's MCP servers, by address.
	remotes map[string]bool
}

// Run serves the editor until it closes either stream or ctx ends, and then closes every task.
func Run(ctx context.Context, options Options) error {
	alive, end := context.WithCancel(ctx)
	defer end()
	s := &server{Options: options, alive: alive, threads: map[acp.SessionId]*thread{}, remotes: map[string]bool{}}
	w := newWire(options.Out, s.introduce)
	connection := acp.NewAgentSideConnection(s, w, w.vetted)
	connection.SetLogger(slog.New(slog.NewTextHandler(options.Log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	s.client = connection

	err := w.serve(ctx, options.In)
	end()
	w.settle()
	var closing sync.WaitGroup
	for _, th := range s.all() {
		closing.Go(th.close)
	}
	closing.Wait()
	return err
}

func (s *server) log(text string) { fmt.Fprintln(s.Log, "iflow:", plain.Text(text)) }

func (s *server) logWarning(text string) { s.log("warning: " + text) }

// Initialize reads no file and starts nothing, since editors give up on an agent that is slow here.
func (s *server) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "iflow", Version: s.Version},
		AuthMethods:     []acp.AuthMethod{},
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    acp.McpCapabilities{Http: true, Sse: true},
			PromptCapabilities: acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: acp.SessionCapabilities{
				AdditionalDirectories: &acp.SessionAdditionalDirectoriesCapabilities{},
				Close:                 &acp.SessionCloseCapabilities{},
				List:                  &acp.SessionListCapabilities{},
				Resume:                &acp.SessionResumeCapabilities{},
			},
		},
	}, nil
}

func (*server) Authenticate(_ context.Context, request acp.AuthenticateRequest) (acp.AuthenticateResponse, error) {
	return acp.AuthenticateResponse{}, rpcError(badInput("sign-in method %q: iflow has none", request.MethodId).Try(setUpModel))
}

func (*server) Logout(context.Context, acp.LogoutRequest) (acp.LogoutResponse, error) {
	return acp.LogoutResponse{}, acp.NewMethodNotFound(acp.AgentMethodLogout)
}

func (*server) DeleteSession(context.Context, acp.DeleteSessionRequest) (acp.DeleteSessionResponse, error) {
	return acp.DeleteSessionResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionDelete)
}

// Cancel has nothing left to do: the library has ended the prompt's context.
func (*server) Cancel(context.Context, acp.CancelNotification) error { return nil }
