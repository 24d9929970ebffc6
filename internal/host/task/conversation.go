package task

import (
	"iflow/internal/host/project/transcript"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
)

// Conversations returns those of the task's project.
func (t *Task) Conversations() transcript.Dir { return t.Config().Project.Conversations() }

// Resume goes on with a saved conversation. One that has a tag stays as it is,
// and a copy goes on.
func (t *Task) Resume(name string) error {
	t.working.Lock()
	defer t.working.Unlock()
	info, err := t.Conversations().Find(name)
	if err != nil {
		return err
	}
	messages, err := t.Conversations().Read(info.ID, transcript.End)
	if err != nil {
		return err
	}
	log := t.Conversations().New()
	if info.Tag == "" {
		if log, err = t.open(info.ID); err != nil {
			return err
		}
	}
	if log != t.log {
		t.runEndHooks("other")
	}
	return t.rewind(log, messages)
}

// Clear begins a new conversation. The old one stays saved.
func (t *Task) Clear() {
	t.working.Lock()
	defer t.working.Unlock()
	t.runEndHooks("clear")
	t.use(t.Conversations().New())
}

// Proposed returns the calls that a restored or resumed conversation ends in.
func (t *Task) Proposed() []chat.Call { return session.Unanswered(t.Session.Messages()) }

func (t *Task) open(id string) (*transcript.Log, error) {
	if id == t.log.ID() {
		return t.log, nil
	}
	return t.Conversations().Open(id)
}

// rewind goes on in log, from some messages.
func (t *Task) rewind(log *transcript.Log, messages []chat.Message) error {
	err := log.Save(messages)
	t.use(log)
	return err
}

func (t *Task) use(log *transcript.Log) {
	if t.log != nil && t.log != log {
		t.closeLog()
	}
	t.log = log
	t.recorder.Conversation(log.ID())
	t.Session.Resume(log.ID(), log.Messages())
}

func (t *Task) closeLog() {
	if err := t.log.Close(); err != nil {
		t.notices.Say("the conversation may not have been saved: " + err.Error())
	}
}
