package task

import (
	"path/filepath"

	"iflow/internal/host/config"
	"iflow/internal/host/project/transcript"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
)

// Conversations returns a project's saved conversations.
func Conversations(cfg *config.Config) transcript.Dir {
	return transcript.Dir(filepath.Join(cfg.State.Project(cfg.Dir), "chats"))
}

// Conversations returns those of the run's project.
func (r *Run) Conversations() transcript.Dir { return Conversations(r.opts.Config) }

// Resume goes on with a saved conversation. One that has a tag stays as it is,
// and a copy goes on.
func (r *Run) Resume(name string) error {
	r.working.Lock()
	defer r.working.Unlock()
	info, err := r.Conversations().Find(name)
	if err != nil {
		return err
	}
	messages, err := r.Conversations().Read(info.ID, transcript.End)
	if err != nil {
		return err
	}
	log := r.Conversations().New()
	if info.Tag == "" {
		if log, err = r.open(info.ID); err != nil {
			return err
		}
	}
	if log != r.log {
		r.takeLeave("other")
	}
	return r.rewind(log, messages)
}

// Clear begins a new conversation. The old one stays saved.
func (r *Run) Clear() {
	r.working.Lock()
	defer r.working.Unlock()
	r.takeLeave("clear")
	r.use(r.Conversations().New())
}

// Proposed returns the calls that a restored or resumed conversation ends in.
func (r *Run) Proposed() []chat.Call { return session.Unanswered(r.Session.Messages()) }

func (r *Run) open(id string) (*transcript.Log, error) {
	if id == r.log.ID() {
		return r.log, nil
	}
	return r.Conversations().Open(id)
}

// rewind goes on in log, from some messages.
func (r *Run) rewind(log *transcript.Log, messages []chat.Message) error {
	err := log.Save(messages)
	r.use(log)
	return err
}

func (r *Run) use(log *transcript.Log) {
	if r.log != nil && r.log != log {
		r.closeLog()
	}
	r.log = log
	r.recorder.Conversation(log.ID())
	r.Session.Resume(log.ID(), log.Messages())
}

func (r *Run) closeLog() {
	if err := r.log.Close(); err != nil {
		r.opts.Warn("the conversation may not have been saved: " + err.Error())
	}
}
